ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56 \
	$(UV_CFLAGS) $(GLIB_CFLAGS) $(PROTOBUF_C_CFLAGS) $(ZLIB_CFLAGS) $(JANSSON_CFLAGS) \
	$(EXPAT_CFLAGS) $(MPI_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wstrict-prototypes $(WERROR)
ARFLAGS = cr
libraries = $(UV_LIBS) $(GLIB_LIBS) $(PROTOBUF_C_LIBS) $(ZLIB_LIBS) $(JANSSON_LIBS) \
	$(EXPAT_LIBS) $(MPI_LIBS)

# The program

bin_PROGRAMS = testfan
testfan_SOURCES = runner/main.c
testfan_LDADD = libtestfan.a $(libraries)

noinst_LIBRARIES = libtestfan.a
libtestfan_a_SOURCES = $(proto) $(reports) $(readers) $(writers) $(worker) $(adapters) $(runner) \
	$(scheduler)
nodist_libtestfan_a_SOURCES = $(generated)

proto = \
	proto/address.c proto/address.h \
	proto/embedded.h \
	proto/error.c proto/error.h \
	proto/frame.c proto/frame.h \
	proto/journal.h \
	proto/journal_reader.c \
	proto/journal_writer.c \
	proto/launcher.c proto/launcher.h \
	proto/limits.h \
	proto/link.c proto/link.h \
	proto/message.c proto/message.h \
	proto/outcome.c proto/outcome.h \
	proto/text.c proto/text.h \
	proto/wire.c proto/wire.h

reports = \
	reports/align.c reports/align.h \
	reports/causes.c reports/causes.h \
	reports/compare.c reports/compare.h \
	reports/compare_environment.c \
	reports/compare_parts.h \
	reports/compare_scope.c \
	reports/compare_speed.c \
	reports/compare_words.c \
	reports/devices.c reports/devices.h \
	reports/digest.c reports/digest.h \
	reports/findings.c reports/findings.h \
	reports/history.c reports/history.h \
	reports/known.c reports/known.h \
	reports/known_file.c \
	reports/mismatch.c reports/mismatch.h \
	reports/nodes.c reports/nodes.h \
	reports/phrase.c reports/phrase.h \
	reports/quota.c reports/quota.h \
	reports/run.c reports/run.h \
	reports/run_fold.c reports/run_fold.h \
	reports/run_load.c \
	reports/run_merge.c \
	reports/run_settle.c \
	reports/signature.c reports/signature.h \
	reports/usage.c reports/usage.h \
	reports/verdict.c reports/verdict.h

readers = \
	reports/read/attempt.c reports/read/attempt.h \
	reports/read/clean.c reports/read/clean.h \
	reports/read/counts.c reports/read/counts.h \
	reports/read/dump.c reports/read/dump.h \
	reports/read/easybuild.c reports/read/easybuild.h \
	reports/read/easybuild_summary.c reports/read/easybuild_summary.h \
	reports/read/excerpt.c reports/read/excerpt.h \
	reports/read/import.c reports/read/import.h \
	reports/read/input.c reports/read/input.h \
	reports/read/junit.c reports/read/junit.h \
	reports/read/junit_xml.c reports/read/junit_xml.h \
	reports/read/ledger.c reports/read/ledger.h \
	reports/read/lines.c reports/read/lines.h \
	reports/read/log.c reports/read/log.h \
	reports/read/names.c reports/read/names.h \
	reports/read/pattern.c reports/read/pattern.h \
	reports/read/pytest.c reports/read/pytest.h \
	reports/read/pytest_id.c reports/read/pytest_id.h \
	reports/read/pytest_progress.c \
	reports/read/records.c reports/read/records.h \
	reports/read/results.c reports/read/results.h \
	reports/read/run_test.c reports/read/run_test.h \
	reports/read/sitting.c reports/read/sitting.h \
	reports/read/sitting_finish.c \
	reports/read/unglue.c reports/read/unglue.h \
	reports/read/unittest.c reports/read/unittest.h \
	reports/read/wrap.c reports/read/wrap.h \
	reports/read/xml_text.c reports/read/xml_text.h

writers = \
	reports/write/detail.c \
	reports/write/diff.c reports/write/diff.h \
	reports/write/easyblock.c reports/write/easyblock.h \
	reports/write/easybuild.c reports/write/easybuild.h \
	reports/write/formats.c reports/write/formats.h \
	reports/write/history_formats.h \
	reports/write/history_json.c \
	reports/write/history_text.c \
	reports/write/html.c \
	reports/write/html_bulk.c \
	reports/write/html_overview.c \
	reports/write/html_page.c reports/write/html_page.h \
	reports/write/html_parts.h \
	reports/write/json.c \
	reports/write/json_stream.c reports/write/json_stream.h \
	reports/write/junit.c reports/write/junit.h \
	reports/write/markdown.c \
	reports/write/markdown_page.c reports/write/markdown_page.h \
	reports/write/sink.c reports/write/sink.h \
	reports/write/table.c \
	reports/write/table_rows.c reports/write/table_rows.h \
	reports/write/table_tests.c reports/write/table_tests.h \
	reports/write/trace.c

worker = \
	worker/capture.c worker/capture.h \
	worker/check.c worker/check.h \
	worker/driver.c worker/driver.h \
	worker/environment.c worker/environment.h \
	worker/facts.c worker/facts.h \
	worker/gpus.c worker/gpus.h \
	worker/hello.c \
	worker/keeper.c worker/keeper.h \
	worker/keeper_link.c worker/keeper_link.h \
	worker/names.c worker/names.h \
	worker/origin.c worker/origin.h \
	worker/outbox.c worker/outbox.h \
	worker/poison.c worker/poison.h \
	worker/port.c worker/port.h \
	worker/process.c worker/process.h \
	worker/procfs.c worker/procfs.h \
	worker/queue.c worker/queue.h \
	worker/scratch.c worker/scratch.h \
	worker/share.c worker/share.h \
	worker/slots.c worker/slots.h \
	worker/task.c worker/task.h \
	worker/task_orders.h \
	worker/task_process.c \
	worker/task_results.c \
	worker/task_state.h \
	worker/transcript.c worker/transcript.h \
	worker/worker.c worker/worker.h

adapters = \
	worker/adapters/adapter.c worker/adapters/adapter.h \
	worker/adapters/command.c \
	worker/adapters/ctest.c \
	worker/adapters/ctest_plan.c worker/adapters/ctest_plan.h \
	worker/adapters/ctest_regex.c worker/adapters/ctest_regex.h \
	worker/adapters/ctest_setup.c worker/adapters/ctest_setup.h \
	worker/adapters/gtest.c \
	worker/adapters/gtest_batch.c worker/adapters/gtest_batch.h \
	worker/adapters/gtest_console.c worker/adapters/gtest_console.h \
	worker/adapters/gtest_find.c worker/adapters/gtest_find.h \
	worker/adapters/gtest_flags.c worker/adapters/gtest_flags.h \
	worker/adapters/gtest_list.c worker/adapters/gtest_list.h \
	worker/adapters/gtest_stream.c worker/adapters/gtest_stream.h \
	worker/adapters/python.c \
	worker/adapters/python_agent.c worker/adapters/python_agent.h \
	worker/adapters/python_discover.c worker/adapters/python_discover.h \
	worker/adapters/python_host.c worker/adapters/python_host.h \
	worker/adapters/python_pipes.c worker/adapters/python_pipes.h \
	worker/adapters/python_protocol.c worker/adapters/python_protocol.h \
	worker/adapters/python_templates.c worker/adapters/python_templates.h \
	worker/adapters/single.c worker/adapters/single.h

runner = \
	runner/agenda.c runner/agenda.h \
	runner/cmd_diff.c \
	runner/cmd_doctor.c \
	runner/cmd_history.c \
	runner/cmd_import.c \
	runner/cmd_known.c \
	runner/cmd_list.c \
	runner/cmd_replay.c \
	runner/cmd_report.c \
	runner/cmd_rerun.c \
	runner/cmd_resume.c \
	runner/cmd_run.c \
	runner/cmd_status.c \
	runner/command.c runner/command.h \
	runner/config.c runner/config.h \
	runner/config_file.c runner/config_file.h \
	runner/config_keys.c runner/config_keys.h \
	runner/config_words.c runner/config_words.h \
	runner/deadline.c runner/deadline.h \
	runner/dispatch.c runner/dispatch.h \
	runner/fitness.c runner/fitness.h \
	runner/member.c runner/member.h \
	runner/options.c runner/options.h \
	runner/plan.c runner/plan.h \
	runner/progress.c runner/progress.h \
	runner/recorder.c runner/recorder.h \
	runner/selection.c runner/selection.h \
	runner/session.c runner/session.h \
	runner/settings.c runner/settings.h \
	runner/sources.c runner/sources.h \
	runner/team.c runner/team.h

scheduler = \
	runner/sched/batch.c \
	runner/sched/booking.c \
	runner/sched/choose.c \
	runner/sched/cluster.c runner/sched/cluster.h \
	runner/sched/estimate.c \
	runner/sched/feed.c \
	runner/sched/health.c \
	runner/sched/line.c \
	runner/sched/machines.h \
	runner/sched/result.c \
	runner/sched/sched.c runner/sched/sched.h \
	runner/sched/spans.c runner/sched/spans.h \
	runner/sched/state.h \
	runner/sched/suite.c \
	runner/sched/task.c

# Generated code: the messages, and the files that the program carries inside it

schemas = proto/plan.proto proto/record.proto proto/talk.proto

agent_files = \
	worker/agent/__init__.py \
	worker/agent/cases.py \
	worker/agent/channel.py \
	worker/agent/choice.py \
	worker/agent/collector.py \
	worker/agent/commands.py \
	worker/agent/discover.py \
	worker/agent/extras.py \
	worker/agent/files.py \
	worker/agent/items.py \
	worker/agent/job.py \
	worker/agent/main.py \
	worker/agent/modules.py \
	worker/agent/native.py \
	worker/agent/options.py \
	worker/agent/plugin.py \
	worker/agent/probe.py \
	worker/agent/project.py \
	worker/agent/pytorch_handlers.py \
	worker/agent/pytorch_hooks.py \
	worker/agent/pytorch_plan.py \
	worker/agent/pytorch_source.py \
	worker/agent/pytorch_tree.py \
	worker/agent/pytorch_xml.py \
	worker/agent/request.py \
	worker/agent/result.py \
	worker/agent/script.py \
	worker/agent/session.py \
	worker/agent/source.py \
	worker/agent/streams.py \
	worker/agent/suite.py \
	worker/agent/survey.py \
	worker/agent/template.py

html_files = \
	reports/write/html/common.js \
	reports/write/html/data.js \
	reports/write/html/history.js \
	reports/write/html/machines.js \
	reports/write/html/overview.js \
	reports/write/html/page.css \
	reports/write/html/run.js \
	reports/write/html/tests.js

generated = $(schemas:.proto=.pb-c.c) $(schemas:.proto=.pb-c.h) \
	worker/adapters/python_files.c reports/write/html_files.c
BUILT_SOURCES = $(generated)
CLEANFILES = $(generated) $(EXTRA_PROGRAMS)

SUFFIXES = .proto .pb-c.c .pb-c.h
.proto.pb-c.c:
	$(AM_V_GEN)$(PROTOC) --proto_path=$(srcdir) --c_out=. $(srcdir)/$*.proto
.pb-c.c.pb-c.h:
	@test -f $@ && touch $@ || { rm -f $<; $(MAKE) $(AM_MAKEFLAGS) $<; }

worker/adapters/python_files.c: $(agent_files) scripts/embed
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	(cd $(srcdir) && scripts/embed python_agent_files worker/agent $(agent_files)) >$@.tmp && \
	mv $@.tmp $@

reports/write/html_files.c: $(html_files) scripts/embed
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	(cd $(srcdir) && scripts/embed html_files write/html $(html_files)) >$@.tmp && mv $@.tmp $@

# Unit tests, the simulator, and its benchmark

unit_tests = \
	tests/sim/test_histories tests/unit/test_causes tests/unit/test_compare \
	tests/unit/test_config tests/unit/test_ctest_regex tests/unit/test_easybuild \
	tests/unit/test_formats tests/unit/test_gpus tests/unit/test_history \
	tests/unit/test_import tests/unit/test_journal tests/unit/test_known \
	tests/unit/test_message tests/unit/test_pages tests/unit/test_process \
	tests/unit/test_python_protocol tests/unit/test_run tests/unit/test_run_merge \
	tests/unit/test_sched_ranges tests/unit/test_sched_results tests/unit/test_selection \
	tests/unit/test_table tests/unit/test_task tests/unit/test_text \
	tests/unit/test_worker_parts
TESTS = $(unit_tests)
AM_TESTS_ENVIRONMENT = export G_TEST_SRCDIR='$(abs_srcdir)' G_TEST_BUILDDIR='$(abs_builddir)';
check_PROGRAMS = $(unit_tests) tests/unit/libfake-nvml.so
EXTRA_PROGRAMS = bench/simulate
LDADD = libtesting.a libtestfan.a $(libraries)

check_LIBRARIES = libtesting.a
libtesting_a_SOURCES = \
	tests/sim/audit.c tests/sim/audit.h \
	tests/sim/scenario.c tests/sim/scenario.h \
	tests/sim/trace.c tests/sim/trace.h \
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
EXTRA_DIST = $(schemas) $(agent_files) $(html_files) .ci .clang-format .clang-tidy ruff.toml \
	environment.yml bench docs examples packaging scripts \
	tests/e2e tests/fixtures tests/fuzz tests/leaks.supp tests/run tests/tools

completiondir = $(datadir)/bash-completion/completions
commands = run resume rerun replay list doctor status report diff history known import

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

uninstall-local:
	rm -f '$(DESTDIR)$(completiondir)/testfan'
	for command in $(commands); do rm -f '$(DESTDIR)$(man1dir)'/testfan-$$command.1; done
	rm -rf '$(DESTDIR)$(docdir)/docs' '$(DESTDIR)$(docdir)/examples'

# Whole folders are shipped, and they may hold what a build or a test left there.
dist-hook:
	find '$(distdir)' \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) \
	    -prune -exec rm -rf {} +
