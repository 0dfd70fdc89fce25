# Watchpoints, and what goes with them: the mindspore source and the pipelines for training.
plugin_LTLIBRARIES += plugins/analysis-watchpoints.la
plugins_analysis_watchpoints_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_watchpoints_la_LIBADD = plugins/libcommon.la
plugins_analysis_watchpoints_la_SOURCES = \
	plugins/analysis/watchpoints/conditions.c \
	plugins/analysis/watchpoints/conditions.h \
	plugins/analysis/watchpoints/history.c \
	plugins/analysis/watchpoints/history.h \
	plugins/analysis/watchpoints/loops-typed.h \
	plugins/analysis/watchpoints/loops.c \
	plugins/analysis/watchpoints/loops.h \
	plugins/analysis/watchpoints/outcome.c \
	plugins/analysis/watchpoints/outcome.h \
	plugins/analysis/watchpoints/reading.c \
	plugins/analysis/watchpoints/reading.h \
	plugins/analysis/watchpoints/selector.c \
	plugins/analysis/watchpoints/selector.h \
	plugins/analysis/watchpoints/suggest.c \
	plugins/analysis/watchpoints/suggest.h \
	plugins/analysis/watchpoints/watch.c \
	plugins/analysis/watchpoints/watch.h \
	plugins/analysis/watchpoints/watchpoints.c

plugin_LTLIBRARIES += plugins/source-mindspore.la
plugins_source_mindspore_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_mindspore_la_LIBADD = plugins/libcsv.la plugins/libcommon.la
plugins_source_mindspore_la_SOURCES = \
	plugins/source/mindspore/ascend.c \
	plugins/source/mindspore/ascend.h \
	plugins/source/mindspore/damage.c \
	plugins/source/mindspore/damage.h \
	plugins/source/mindspore/entry.c \
	plugins/source/mindspore/entry.h \
	plugins/source/mindspore/iteration.c \
	plugins/source/mindspore/iteration.h \
	plugins/source/mindspore/layout.c \
	plugins/source/mindspore/layout.h \
	plugins/source/mindspore/markers.c \
	plugins/source/mindspore/markers.h \
	plugins/source/mindspore/mindspore.c \
	plugins/source/mindspore/nodes.c \
	plugins/source/mindspore/nodes.h \
	plugins/source/mindspore/order.c \
	plugins/source/mindspore/order.h \
	plugins/source/mindspore/statistics.c \
	plugins/source/mindspore/statistics.h \
	plugins/source/mindspore/tensors.c \
	plugins/source/mindspore/tensors.h

dist_pipeline_DATA += etc/half-headroom.yaml etc/health.yaml

check_PROGRAMS += tests/watchpoints-live
tests_watchpoints_live_SOURCES = tests/watchpoints-live.c
tests_watchpoints_live_LDADD = libtenspect-capture.a

WATCH_TESTS = tests/dbg-services.sh tests/mindspore.sh tests/watchpoints.sh tests/watchpoints-live.sh
TESTS += $(WATCH_TESTS)
EXTRA_DIST += $(WATCH_TESTS) tests/mindspore_dumps.py \
	tests/dbg_services_cases.py tests/dbg_services_own.py
PLUGIN_MANUALS += plugins/analysis/watchpoints/README.md plugins/source/mindspore/README.md

dbgservicesdir = $(pythonpackagedir)/dbg_services
dist_dbgservices_DATA = \
	python/tenspect/dbg_services/__init__.py \
	python/tenspect/dbg_services/_records.py \
	python/tenspect/dbg_services/_service.py \
	python/tenspect/dbg_services/_watchpoint.py

EXTRA_PROGRAMS += bench/watchpoints
CLEANFILES += bench/watchpoints$(EXEEXT)
EXTRA_DIST += bench/dumps.py
bench_watchpoints_SOURCES = bench/watchpoints.c bench/plain-read.h
bench_watchpoints_LDADD = libtenspect.la $(GLIB_LIBS) -lm

BENCHMARKS += bench-watchpoints bench-dumps
bench-watchpoints: all bench/watchpoints$(EXEEXT)
	bench/watchpoints$(EXEEXT)

bench-dumps: all
	$(NUMPY_INTERPRETER) -u $(srcdir)/bench/dumps.py ./tenspect
