# The readers of tensor files, in three parts so that a plugin links only the libraries it needs.
noinst_LTLIBRARIES += plugins/libfiles.la
plugins_libfiles_la_LIBADD = plugins/libcommon.la
plugins_libfiles_la_SOURCES = \
	plugins/common/files/arrays.c \
	plugins/common/files/arrays.h \
	plugins/common/files/blob.c \
	plugins/common/files/blob.h \
	plugins/common/files/contents.c \
	plugins/common/files/contents.h \
	plugins/common/files/file-source.c \
	plugins/common/files/file-source.h \
	plugins/common/files/npy-file.c \
	plugins/common/files/npy-file.h \
	plugins/common/files/objects.c \
	plugins/common/files/objects.h \
	plugins/common/files/pickle.c \
	plugins/common/files/pickle.h \
	plugins/common/files/recode.c \
	plugins/common/files/recode.h \
	plugins/common/files/refuse.h \
	plugins/common/files/torch-storage.c \
	plugins/common/files/torch-storage.h

noinst_LTLIBRARIES += plugins/libfiles-zip.la
plugins_libfiles_zip_la_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
plugins_libfiles_zip_la_LIBADD = $(ZLIB_LIBS)
plugins_libfiles_zip_la_SOURCES = \
	plugins/common/files/checksum.c \
	plugins/common/files/checksum.h \
	plugins/common/files/inflate.c \
	plugins/common/files/inflate.h \
	plugins/common/files/npz-file.c \
	plugins/common/files/npz-file.h \
	plugins/common/files/torch-file.c \
	plugins/common/files/torch-file.h \
	plugins/common/files/zip.c \
	plugins/common/files/zip.h

noinst_LTLIBRARIES += plugins/libfiles-json.la
plugins_libfiles_json_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_libfiles_json_la_LIBADD = $(JSON_LIBS)
plugins_libfiles_json_la_SOURCES = \
	plugins/common/files/json-members.c \
	plugins/common/files/json-members.h \
	plugins/common/files/safetensors-file.c \
	plugins/common/files/safetensors-file.h

plugin_LTLIBRARIES += plugins/source-ninodes.la
plugins_source_ninodes_la_CPPFLAGS = $(AM_CPPFLAGS) $(XXHASH_CFLAGS)
plugins_source_ninodes_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_ninodes_la_LIBADD = plugins/libfiles.la $(XXHASH_LIBS)
plugins_source_ninodes_la_SOURCES = \
	plugins/source/ninodes/ninodes.c \
	plugins/source/ninodes/records.c \
	plugins/source/ninodes/records.h \
	plugins/source/ninodes/timeline.c \
	plugins/source/ninodes/timeline.h

plugin_LTLIBRARIES += plugins/source-npy.la
plugins_source_npy_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_npy_la_LIBADD = plugins/libfiles.la
plugins_source_npy_la_SOURCES = plugins/source/npy/npy.c

plugin_LTLIBRARIES += plugins/source-npz.la
plugins_source_npz_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_npz_la_LIBADD = plugins/libfiles-zip.la plugins/libfiles.la
plugins_source_npz_la_SOURCES = plugins/source/npz/npz.c

plugin_LTLIBRARIES += plugins/source-pickle.la
plugins_source_pickle_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_pickle_la_LIBADD = plugins/libfiles.la
plugins_source_pickle_la_SOURCES = plugins/source/pickle/pickle.c

plugin_LTLIBRARIES += plugins/source-raw.la
plugins_source_raw_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_raw_la_LIBADD = plugins/libfiles.la
plugins_source_raw_la_SOURCES = plugins/source/raw/raw.c

plugin_LTLIBRARIES += plugins/source-safetensors.la
plugins_source_safetensors_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_safetensors_la_LIBADD = plugins/libfiles-json.la plugins/libfiles.la
plugins_source_safetensors_la_SOURCES = plugins/source/safetensors/safetensors.c

plugin_LTLIBRARIES += plugins/source-shards.la
plugins_source_shards_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_source_shards_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_shards_la_LIBADD = plugins/libfiles-json.la plugins/libfiles-zip.la plugins/libfiles.la
plugins_source_shards_la_SOURCES = plugins/source/shards/shards.c

plugin_LTLIBRARIES += plugins/source-torch.la
plugins_source_torch_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_torch_la_LIBADD = plugins/libfiles-zip.la plugins/libfiles.la
plugins_source_torch_la_SOURCES = plugins/source/torch/torch.c

plugin_LTLIBRARIES += plugins/source-unread.la
plugins_source_unread_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_source_unread_la_LIBADD = plugins/libfiles-zip.la plugins/libfiles.la
plugins_source_unread_la_SOURCES = plugins/source/unread/unread.c

PLUGIN_MANUALS += \
	plugins/source/ninodes/README.md \
	plugins/source/npy/README.md \
	plugins/source/npz/README.md \
	plugins/source/pickle/README.md \
	plugins/source/raw/README.md \
	plugins/source/safetensors/README.md \
	plugins/source/shards/README.md \
	plugins/source/torch/README.md \
	plugins/source/unread/README.md

FILE_TESTS = \
	tests/bad-files.sh \
	tests/files.sh \
	tests/folders.sh \
	tests/fuzz.sh \
	tests/ninodes.sh \
	tests/published.sh \
	tests/raw.sh \
	tests/sample-files.sh

TESTS += $(FILE_TESTS)
EXTRA_DIST += $(FILE_TESTS) tests/files/hostile.py tests/files/samples.py tests/files/verify.py \
	tests/fuzz/harness.c tests/fuzz/harness.h tests/fuzz/npy.c tests/fuzz/pickle.c \
	tests/fuzz/safetensors.c tests/fuzz/slice.c tests/fuzz/zip.c

EXTRA_DIST += bench/files.py
BENCHMARKS += bench-files
bench-files: all
	"$${TENSPECT_PEERS:?is set by ./dev bench}/bin/python" -B -u $(srcdir)/bench/files.py ./tenspect

include plugins/analysis/show/Makefile.inc
