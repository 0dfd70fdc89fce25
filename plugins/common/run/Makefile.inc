# The run format: what its writer, its reader and the command share, and those two plugins.
RUN_CPPFLAGS = $(AM_CPPFLAGS) $(MSGPACK_CFLAGS) $(XXHASH_CFLAGS)

noinst_LTLIBRARIES += plugins/librun.la
plugins_librun_la_CPPFLAGS = $(RUN_CPPFLAGS)
plugins_librun_la_LIBADD = $(MSGPACK_LIBS) $(XXHASH_LIBS)
plugins_librun_la_SOURCES = \
	plugins/common/run/folder.c \
	plugins/common/run/folder.h \
	plugins/common/run/format.h \
	plugins/common/run/frame.c \
	plugins/common/run/frame.h \
	plugins/common/run/hash.h \
	plugins/common/run/record.c \
	plugins/common/run/record.h

noinst_LTLIBRARIES += plugins/libsources.la
plugins_libsources_la_SOURCES = plugins/common/run/sources.c plugins/common/run/sources.h

plugin_LTLIBRARIES += plugins/analysis-store.la
plugins_analysis_store_la_CPPFLAGS = $(RUN_CPPFLAGS)
plugins_analysis_store_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_store_la_LIBADD = plugins/librun.la plugins/libcommon.la
plugins_analysis_store_la_SOURCES = \
	plugins/analysis/store/encode.c \
	plugins/analysis/store/encode.h \
	plugins/analysis/store/file.c \
	plugins/analysis/store/file.h \
	plugins/analysis/store/held.c \
	plugins/analysis/store/held.h \
	plugins/analysis/store/segments.c \
	plugins/analysis/store/segments.h \
	plugins/analysis/store/shard.c \
	plugins/analysis/store/shard.h \
	plugins/analysis/store/store.c

plugin_LTLIBRARIES += plugins/source-run.la
plugins_source_run_la_CPPFLAGS = $(RUN_CPPFLAGS) $(ARCHIVE_CFLAGS)
plugins_source_run_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_run_la_LIBADD = plugins/librun.la plugins/libcommon.la $(ARCHIVE_LIBS)
plugins_source_run_la_SOURCES = \
	plugins/source/run/decode.c \
	plugins/source/run/decode.h \
	plugins/source/run/files.c \
	plugins/source/run/files.h \
	plugins/source/run/frames.c \
	plugins/source/run/frames.h \
	plugins/source/run/merge.c \
	plugins/source/run/merge.h \
	plugins/source/run/packed.c \
	plugins/source/run/packed.h \
	plugins/source/run/player.c \
	plugins/source/run/player.h \
	plugins/source/run/run.c \
	plugins/source/run/shard.c \
	plugins/source/run/shard.h \
	plugins/source/run/values.c \
	plugins/source/run/values.h
