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
