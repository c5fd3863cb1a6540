ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56 \
	$(UV_CFLAGS) $(GLIB_CFLAGS) $(PROTOBUF_C_CFLAGS) $(ZLIB_CFLAGS) $(JANSSON_CFLAGS) \
	$(EXPAT_CFLAGS) $(MPI_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wstrict-prototypes $(WERROR)
ARFLAGS = cr
libraries = $(UV_LIBS) $(GLIB_LIBS) $(PROTOBUF_C_LIBS) $(ZLIB_LIBS) $(JANSSON_LIBS) \
	$(EXPAT_LIBS) $(MPI_LIBS) $(RPATH_FLAGS)

# The program

bin_PROGRAMS = testfan
testfan_SOURCES = runner/cli/commands/main.c
testfan_LDADD = libtestfan.a $(libraries)

noinst_LIBRARIES = libtestfan.a
libtestfan_a_SOURCES = $(proto) $(reports) $(worker) $(runner)
nodist_libtestfan_a_SOURCES = $(generated)

include proto/files.am
include reports/files.am
include worker/files.am
include runner/files.am

# Generated code: the messages, and the files that the program carries inside it

schemas = proto/plan.proto proto/record.proto proto/talk.proto

generated = $(schemas:.proto=.pb-c.c) $(schemas:.proto=.pb-c.h) \
	worker/adapters/meson/meson_files.c worker/adapters/python/agent_files.c \
	worker/mpi/mpi_files.c reports/write/html/html_files.c
BUILT_SOURCES = $(generated)
CLEANFILES = $(generated) worker/mpi/world_check.so $(EXTRA_PROGRAMS)

SUFFIXES = .proto .pb-c.c .pb-c.h
.proto.pb-c.c:
	$(AM_V_GEN)$(PROTOC) --proto_path=$(srcdir) --c_out=. $(srcdir)/$*.proto
.pb-c.c.pb-c.h:
	@test -f $@ && touch $@ || { rm -f $<; $(MAKE) $(AM_MAKEFLAGS) $<; }

worker/adapters/python/agent_files.c: $(agent_files) scripts/embed
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	(cd $(srcdir) && scripts/embed python_agent_files worker/agent $(agent_files)) >$@.tmp && \
	mv $@.tmp $@

worker/adapters/meson/meson_files.c: $(meson_files) scripts/embed
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	(cd $(srcdir) && scripts/embed meson_files meson $(meson_files)) >$@.tmp && mv $@.tmp $@

# It is loaded into the tests' processes, so it takes none of our flags and libraries.
worker/mpi/mpi_files.c: worker/mpi/world_check.c worker/mpi/world_check.h scripts/embed
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CC) -D_GNU_SOURCE -I$(srcdir) $(AM_CFLAGS) -O2 -s -shared -fPIC -o $(@D)/world_check.so \
	    $(srcdir)/worker/mpi/world_check.c -ldl && \
	$(srcdir)/scripts/embed mpi_files mpi $(@D)/world_check.so >$@.tmp && mv $@.tmp $@

reports/write/html/html_files.c: $(html_files) scripts/embed
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	(cd $(srcdir) && scripts/embed html_files html/assets $(html_files)) >$@.tmp && mv $@.tmp $@

# Unit tests, the simulator, and its benchmark

unit_tests = \
	tests/sim/test_trials tests/sim/test_verdicts \
	tests/sim/test_histories tests/unit/test_causes tests/unit/test_compare \
	tests/unit/test_config tests/unit/test_ctest_regex tests/unit/test_easybuild \
	tests/unit/test_failure tests/unit/test_forecast tests/unit/test_sample \
	tests/unit/test_formats tests/unit/test_gpus tests/unit/test_history \
	tests/unit/test_import tests/unit/test_journal tests/unit/test_known \
	tests/unit/test_message tests/unit/test_pages tests/unit/test_process \
	tests/unit/test_python_protocol tests/unit/test_run tests/unit/test_run_merge \
	tests/unit/test_sched_ranges tests/unit/test_sched_results tests/unit/test_selection \
	tests/unit/test_sched_sharing tests/unit/test_strikes \
	tests/unit/test_shortcuts tests/unit/test_table tests/unit/test_task tests/unit/test_text tests/unit/test_worker \
	tests/unit/test_hardware tests/unit/test_sources tests/unit/test_verdict tests/unit/test_worker_parts
TESTS = $(unit_tests)
AM_TESTS_ENVIRONMENT = export G_TEST_SRCDIR='$(abs_srcdir)' G_TEST_BUILDDIR='$(abs_builddir)';
check_PROGRAMS = $(unit_tests) tests/unit/libfake-nvml.so
EXTRA_PROGRAMS = bench/simulate
bench_simulate_LDADD = libtestfan.a $(libraries)
LDADD = libtesting.a libtestfan.a $(libraries)

check_LIBRARIES = libtesting.a
libtesting_a_SOURCES = \
	tests/sim/audit.c tests/sim/audit.h \
	tests/sim/behaviour.c tests/sim/behaviour.h \
	tests/sim/scenario.c tests/sim/scenario.h \
	tests/sim/trace.c tests/sim/trace.h \
	tests/sim/truth.c tests/sim/truth.h \
	tests/sim/workers.c tests/sim/workers.h \
	tests/sim/world.c tests/sim/world.h \
	tests/unit/sample_run.c tests/unit/sample_run.h

# A fake of NVIDIA's library, which test_gpus finds beside itself.
tests_unit_libfake_nvml_so_SOURCES = tests/fixtures/nvml/fake_nvml.c
tests_unit_libfake_nvml_so_CFLAGS = -fPIC
tests_unit_libfake_nvml_so_LDFLAGS = -shared
tests_unit_libfake_nvml_so_LDADD =
EXTRA_tests_unit_test_gpus_DEPENDENCIES = tests/unit/libfake-nvml.so$(EXEEXT)

# For the scripts that lint, fuzz and test.
print-cppflags:
	@echo $(AM_CPPFLAGS) $(CPPFLAGS)
print-libraries:
	@echo $(LDFLAGS) $(libraries) $(LIBS)
print-unit-tests:
	@echo $(unit_tests)
.PHONY: print-cppflags print-libraries print-unit-tests

# Installing and shipping

dist_man_MANS = man/testfan.1 man/testfan.conf.5
dist_doc_DATA = README.md CONTRIBUTING.md
EXTRA_DIST = $(schemas) $(agent_files) $(html_files) $(meson_files) worker/mpi/world_check.c \
	.ci .clang-format .clang-tidy ruff.toml mypy.ini environment.yml bench docs examples packaging scripts \
	tests/agent tests/drills tests/e2e tests/fixtures tests/fuzz tests/gpu tests/leaks.supp tests/run tests/tools

completiondir = $(datadir)/bash-completion/completions
commands = run resume rerun replay list doctor status report diff history known import forecast

# `man testfan-run` leads to the one page that has all commands.
install-data-hook:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $(srcdir)/packaging/completion.bash '$(DESTDIR)$(completiondir)/testfan'
	for command in $(commands); do \
	    ln -sf testfan.1 '$(DESTDIR)$(man1dir)'/testfan-$$command.1 || exit; \
	done
	cd $(srcdir) && find docs examples -type f ! -name '*.pyc' | while read -r file; do \
	    $(MKDIR_P) '$(DESTDIR)$(docdir)'/"$${file%/*}" && \
	    $(INSTALL_DATA) "$$file" '$(DESTDIR)$(docdir)'/"$$file" || exit; \
	done
	$(MKDIR_P) '$(DESTDIR)$(pkgdatadir)/easybuild'
	ln -srfn '$(DESTDIR)$(docdir)/examples' '$(DESTDIR)$(pkgdatadir)/examples'
	way=$$(realpath -m --relative-to='$(DESTDIR)$(pkgdatadir)/easybuild' '$(DESTDIR)$(bindir)') && \
	sed "s|^BINDIR = .*|BINDIR = \"$$way\"|" $(srcdir)/packaging/easybuild/hooks.py >hooks.py.tmp
	$(INSTALL_DATA) hooks.py.tmp '$(DESTDIR)$(pkgdatadir)/easybuild/hooks.py' && rm hooks.py.tmp

uninstall-local:
	rm -f '$(DESTDIR)$(completiondir)/testfan'
	for command in $(commands); do rm -f '$(DESTDIR)$(man1dir)'/testfan-$$command.1; done
	rm -rf '$(DESTDIR)$(docdir)/docs' '$(DESTDIR)$(docdir)/examples' '$(DESTDIR)$(pkgdatadir)'

# The tarball, and beside it the recipes of EasyBuild and Spack with its checksum.
recipes: dist
	sum=$$(sha256sum $(distdir).tar.gz | cut -d' ' -f1) && $(MKDIR_P) spack/testfan && \
	fill="s|@SHA256@|$$sum|; s|@""VERSION@|$(VERSION)|; s|@FOLDER@|$(abs_builddir)|" && \
	sed "$$fill" $(srcdir)/packaging/easybuild/testfan.eb.in >$(distdir).eb && \
	sed "$$fill" $(srcdir)/packaging/spack/package.py.in >spack/testfan/package.py
.PHONY: recipes

# Whole folders are shipped, and they may hold what a build or a test left there.
dist-hook:
	find '$(distdir)' \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) \
	    -prune -exec rm -rf {} +
