noinst_LTLIBRARIES += plugins/libtimeline.la
plugins_libtimeline_la_SOURCES = \
	plugins/analysis/trace/levels.c \
	plugins/analysis/trace/levels.h \
	plugins/analysis/trace/timeline.c \
	plugins/analysis/trace/timeline.h \
	plugins/analysis/trace/tracks.c \
	plugins/analysis/trace/tracks.h \
	plugins/common/memory.h \
	plugins/common/shapes.h

plugin_LTLIBRARIES += plugins/analysis-trace.la
plugins_analysis_trace_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_trace_la_LIBADD = plugins/libtimeline.la plugins/libjson.la plugins/libcommon.la
plugins_analysis_trace_la_SOURCES = plugins/analysis/trace/trace.c

plugin_LTLIBRARIES += plugins/analysis-profile.la
plugins_analysis_profile_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_profile_la_LIBADD = plugins/libtimeline.la plugins/libjson.la plugins/libcommon.la
plugins_analysis_profile_la_SOURCES = \
	plugins/analysis/profile/changes.c \
	plugins/analysis/profile/changes.h \
	plugins/analysis/profile/executions.c \
	plugins/analysis/profile/executions.h \
	plugins/analysis/profile/folder.c \
	plugins/analysis/profile/folder.h \
	plugins/analysis/profile/judge.c \
	plugins/analysis/profile/judge.h \
	plugins/analysis/profile/profile.c \
	plugins/analysis/profile/report.c \
	plugins/analysis/profile/report.h \
	plugins/analysis/profile/series.c \
	plugins/analysis/profile/series.h \
	plugins/analysis/profile/timings.c \
	plugins/analysis/profile/timings.h

plugin_LTLIBRARIES += plugins/analysis-memory.la
plugins_analysis_memory_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_memory_la_LIBADD = plugins/libcommon.la
plugins_analysis_memory_la_SOURCES = \
	plugins/analysis/memory/course.c \
	plugins/analysis/memory/course.h \
	plugins/analysis/memory/growth.c \
	plugins/analysis/memory/growth.h \
	plugins/analysis/memory/holes.c \
	plugins/analysis/memory/holes.h \
	plugins/analysis/memory/leaks.c \
	plugins/analysis/memory/leaks.h \
	plugins/analysis/memory/memory.c \
	plugins/analysis/memory/pool.c \
	plugins/analysis/memory/pool.h \
	plugins/analysis/memory/report.c \
	plugins/analysis/memory/report.h \
	plugins/analysis/memory/rounds.c \
	plugins/analysis/memory/rounds.h

dist_pipeline_DATA += etc/profile.yaml
dist_export_DATA += etc/export/trace.yaml

profileexampledir = $(pkgdatadir)/examples/profile
dist_profileexample_DATA = \
	etc/examples/profile/add.cl \
	etc/examples/profile/add.py \
	etc/examples/profile/add.yaml
PLUGIN_MANUALS += \
	plugins/analysis/memory/README.md \
	plugins/analysis/profile/README.md \
	plugins/analysis/trace/README.md

PROFILE_TESTS = \
	tests/profile/memory.sh \
	tests/profile/opencl.sh \
	tests/profile/perfetto.sh \
	tests/profile/python.sh \
	tests/profile/time.sh \
	tests/profile/trace.sh \
	tests/profile/workflow.sh
TESTS += $(PROFILE_TESTS)
EXTRA_DIST += $(PROFILE_TESTS) tests/profile/lib.sh tests/profile/perfetto.js \
	tests/profile/source-script.c tests/profile/test_kernels.py tests/profile/test_training.py

EXTRA_DIST += bench/profile/kernels.cl bench/profile/kernels.yaml bench/profile/trials.py \
	bench/profile/training.py
BENCHMARKS += bench-profile
bench-profile: all
	@test -n "$$TENSPECT_PEERS" || { echo "This needs PyTorch; ./dev bench has it."; exit 0; }; \
	$(WITH_PACKAGE) "$$TENSPECT_PEERS/bin/python" -u $(srcdir)/bench/profile/trials.py ./tenspect
