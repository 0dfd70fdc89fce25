noinst_LTLIBRARIES += plugins/libcsv.la
plugins_libcsv_la_SOURCES = plugins/common/csv.c plugins/common/csv.h

TTNN_CPPFLAGS = $(AM_CPPFLAGS) $(SQLITE_CFLAGS)

noinst_LTLIBRARIES += plugins/libttnn.la
plugins_libttnn_la_CPPFLAGS = $(TTNN_CPPFLAGS)
plugins_libttnn_la_LIBADD = $(SQLITE_LIBS)
plugins_libttnn_la_SOURCES = \
	plugins/common/ttnn/links.c \
	plugins/common/ttnn/links.h \
	plugins/common/ttnn/report.c \
	plugins/common/ttnn/report.h \
	plugins/common/ttnn/rows.c \
	plugins/common/ttnn/rows.h \
	plugins/common/ttnn/schema.c \
	plugins/common/ttnn/schema.h

plugin_LTLIBRARIES += plugins/source-ttnn.la
plugins_source_ttnn_la_CPPFLAGS = $(TTNN_CPPFLAGS)
plugins_source_ttnn_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_ttnn_la_LIBADD = plugins/libttnn.la plugins/libcsv.la plugins/libfiles-zip.la \
	plugins/libfiles.la
plugins_source_ttnn_la_SOURCES = \
	plugins/source/ttnn/buffers.c \
	plugins/source/ttnn/buffers.h \
	plugins/source/ttnn/operations.c \
	plugins/source/ttnn/operations.h \
	plugins/source/ttnn/performance.c \
	plugins/source/ttnn/performance.h \
	plugins/source/ttnn/spelling.c \
	plugins/source/ttnn/spelling.h \
	plugins/source/ttnn/tensors.c \
	plugins/source/ttnn/tensors.h \
	plugins/source/ttnn/ttnn.c \
	plugins/source/ttnn/verdicts.c \
	plugins/source/ttnn/verdicts.h

noinst_LTLIBRARIES += plugins/libttnn-writer.la
plugins_libttnn_writer_la_CPPFLAGS = $(TTNN_CPPFLAGS)
plugins_libttnn_writer_la_LIBADD = plugins/libttnn.la plugins/libjson.la
plugins_libttnn_writer_la_SOURCES = \
	plugins/common/ttnn/arena.c \
	plugins/common/ttnn/arena.h \
	plugins/common/ttnn/draft.c \
	plugins/common/ttnn/draft.h \
	plugins/common/ttnn/identities.c \
	plugins/common/ttnn/identities.h \
	plugins/common/ttnn/records.c \
	plugins/common/ttnn/records.h \
	plugins/common/ttnn/writer.c \
	plugins/common/ttnn/writer.h

plugin_LTLIBRARIES += plugins/analysis-ttnn.la
plugins_analysis_ttnn_la_CPPFLAGS = $(TTNN_CPPFLAGS)
plugins_analysis_ttnn_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_ttnn_la_LIBADD = plugins/libttnn-writer.la plugins/libcommon.la
plugins_analysis_ttnn_la_SOURCES = plugins/analysis/ttnn/ttnn.c

plugin_LTLIBRARIES += plugins/analysis-ttnn-json.la
plugins_analysis_ttnn_json_la_CPPFLAGS = $(TTNN_CPPFLAGS)
plugins_analysis_ttnn_json_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_ttnn_json_la_LIBADD = plugins/libttnn-writer.la plugins/libcommon.la
plugins_analysis_ttnn_json_la_SOURCES = \
	plugins/analysis/ttnn-json/graph.c \
	plugins/analysis/ttnn-json/graph.h \
	plugins/analysis/ttnn-json/memory.c \
	plugins/analysis/ttnn-json/operations.c \
	plugins/analysis/ttnn-json/route.c \
	plugins/analysis/ttnn-json/route.h \
	plugins/analysis/ttnn-json/stream.c \
	plugins/analysis/ttnn-json/stream.h \
	plugins/analysis/ttnn-json/tensors.c \
	plugins/analysis/ttnn-json/tensors.h \
	plugins/analysis/ttnn-json/ttnn-json.c

dist_export_DATA += etc/export/ttnn.yaml etc/export/ttnn-json.yaml
PLUGIN_MANUALS += plugins/analysis/ttnn-json/README.md plugins/analysis/ttnn/README.md \
	plugins/source/ttnn/README.md

TTNN_TESTS = \
	tests/ttnn/export.sh \
	tests/ttnn/performance.sh \
	tests/ttnn/reports.sh \
	tests/ttnn/serializers.sh \
	tests/ttnn/visualizer.sh
TESTS += $(TTNN_TESTS)
EXTRA_DIST += $(TTNN_TESTS) tests/ttnn/lib.sh tests/ttnn/look.py tests/ttnn/upstream.py \
	tests/ttnn/visualizer.py bench/ttnn.py bench/ttnn_report.py

BENCHMARKS += bench-ttnn
bench-ttnn: all
	@test -d "$$TENSPECT_PEERS-ttnn-0.25.0" || { echo "This needs ttnn-visualizer; ./dev bench has it."; exit 0; }; \
	$(NUMPY_INTERPRETER) -B -u $(srcdir)/bench/ttnn.py ./tenspect "$$TENSPECT_PEERS/bin/python" "$$TENSPECT_PEERS-ttnn-0.25.0"
