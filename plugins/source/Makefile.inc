plugin_LTLIBRARIES += plugins/source-npy.la
plugins_source_npy_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_npy_la_LIBADD = plugins/libcommon.la
plugins_source_npy_la_SOURCES = \
	plugins/source/npy/npy.c

PLUGIN_MANUALS += \
	plugins/source/npy/README.md
