plugin_LTLIBRARIES += plugins/source-npy.la
plugins_source_npy_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_npy_la_LIBADD = plugins/libcommon.la
plugins_source_npy_la_SOURCES = \
	plugins/source/npy/npy.c

plugin_LTLIBRARIES += plugins/source-raw.la
plugins_source_raw_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_raw_la_LIBADD = plugins/libcommon.la
plugins_source_raw_la_SOURCES = \
	plugins/source/raw/raw.c

PLUGIN_MANUALS += \
	plugins/source/npy/README.md \
	plugins/source/raw/README.md

TESTS += tests/raw.sh
EXTRA_DIST += tests/raw.sh
