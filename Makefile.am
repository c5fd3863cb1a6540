ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56 \
	$(UV_CFLAGS) $(GLIB_CFLAGS) $(PROTOBUF_C_CFLAGS) $(ZLIB_CFLAGS) $(JANSSON_CFLAGS) \
	$(EXPAT_CFLAGS) $(MPI_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wstrict-prototypes $(WERROR)
ARFLAGS = cr
libraries = $(UV_LIBS) $(GLIB_LIBS) $(PROTOBUF_C_LIBS) $(ZLIB_LIBS) $(JANSSON_LIBS) \
	$(EXPAT_LIBS) $(MPI_LIBS)
LDADD = libtestfan.a $(libraries)

bin_PROGRAMS = testfan
testfan_SOURCES = runner/main.c $(sources)
nodist_testfan_SOURCES = $(generated)
testfan_LDADD = $(libraries)

noinst_LIBRARIES = libtestfan.a
libtestfan_a_SOURCES = $(sources)
nodist_libtestfan_a_SOURCES = $(generated)

schemas = proto/plan.proto proto/record.proto proto/talk.proto
generated = $(schemas:.proto=.pb-c.c) $(schemas:.proto=.pb-c.h)
BUILT_SOURCES = $(generated)
CLEANFILES = $(generated)
EXTRA_DIST = $(schemas)

SUFFIXES = .proto .pb-c.c .pb-c.h
.proto.pb-c.c:
	$(AM_V_GEN)$(PROTOC) --proto_path=$(srcdir) --c_out=. $(srcdir)/$*.proto
.pb-c.c.pb-c.h:
	@test -f $@ && touch $@ || { rm -f $<; $(MAKE) $(AM_MAKEFLAGS) $<; }

sources =
unit_tests =
EXTRA_PROGRAMS =
check_PROGRAMS = $(unit_tests)
TESTS = $(unit_tests)

include mk/core.am
include mk/sched.am
include mk/worker.am
include mk/agent.am
include mk/pytorch.am
include mk/reports.am
include mk/nightly.am
include mk/readers.am
include mk/adapters.am

# For the scripts that lint, fuzz and test.
print-cppflags:
	@echo $(AM_CPPFLAGS) $(CPPFLAGS)
print-libraries:
	@echo $(LDFLAGS) $(libraries) $(LIBS)
print-unit-tests:
	@echo $(unit_tests)
.PHONY: print-cppflags print-libraries print-unit-tests
