# In several libraries, so that a plugin links only the dependencies that it needs.
noinst_LTLIBRARIES += plugins/libcommon.la
plugins_libcommon_la_LIBADD = $(GLIB_LIBS) -lm
plugins_libcommon_la_SOURCES = \
	plugins/common/artifact.c \
	plugins/common/artifact.h \
	plugins/common/clock.h \
	plugins/common/communication.h \
	plugins/common/directory.c \
	plugins/common/directory.h \
	plugins/common/embedded.h \
	plugins/common/format.c \
	plugins/common/format.h \
	plugins/common/gap.h \
	plugins/common/lineage.c \
	plugins/common/lineage.h \
	plugins/common/lines.h \
	plugins/common/memory.h \
	plugins/common/names.c \
	plugins/common/names.h \
	plugins/common/npy.c \
	plugins/common/npy.h \
	plugins/common/output-folder.c \
	plugins/common/output-folder.h \
	plugins/common/output.c \
	plugins/common/output.h \
	plugins/common/quantity.c \
	plugins/common/quantity.h \
	plugins/common/region.c \
	plugins/common/region.h \
	plugins/common/shapes.h \
	plugins/common/slice.c \
	plugins/common/slice.h \
	plugins/common/table.c \
	plugins/common/table.h \
	plugins/common/temporary.c \
	plugins/common/temporary.h \
	plugins/common/tensor.c \
	plugins/common/tensor.h

noinst_LTLIBRARIES += plugins/libcsv.la
plugins_libcsv_la_SOURCES = \
	plugins/common/csv.c \
	plugins/common/csv.h \
	plugins/common/numeral.c \
	plugins/common/numeral.h

noinst_LTLIBRARIES += plugins/libjson.la
plugins_libjson_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_libjson_la_LIBADD = $(JSON_LIBS)
plugins_libjson_la_SOURCES = plugins/common/json.c plugins/common/json.h

noinst_LTLIBRARIES += plugins/libtimeline.la
plugins_libtimeline_la_SOURCES = \
	plugins/common/trace/levels.c \
	plugins/common/trace/levels.h \
	plugins/common/trace/timeline.c \
	plugins/common/trace/timeline.h \
	plugins/common/trace/tracks.c \
	plugins/common/trace/tracks.h

# Sources for other compilers, for Python and for the browser travel inside the plugins.
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $< $1 $(filter-out $<,$^) >$@.tmp && mv $@.tmp $@
EXTRA_DIST += plugins/common/embed.sh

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
	plugins/common/files/floats.c \
	plugins/common/files/floats.h \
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
	plugins/common/files/gzip.c \
	plugins/common/files/gzip.h \
	plugins/common/files/inflate.c \
	plugins/common/files/inflate.h \
	plugins/common/files/npz-file.c \
	plugins/common/files/npz-file.h \
	plugins/common/files/torch-file.c \
	plugins/common/files/torch-file.h \
	plugins/common/files/zip.c \
	plugins/common/files/zip.h

noinst_LTLIBRARIES += plugins/libfiles-text.la
plugins_libfiles_text_la_LIBADD = plugins/libcsv.la
plugins_libfiles_text_la_SOURCES = \
	plugins/common/files/cells.c \
	plugins/common/files/cells.h \
	plugins/common/files/text-file.c \
	plugins/common/files/text-file.h

noinst_LTLIBRARIES += plugins/libfiles-json.la
plugins_libfiles_json_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_libfiles_json_la_LIBADD = $(JSON_LIBS)
plugins_libfiles_json_la_SOURCES = \
	plugins/common/files/json-members.c \
	plugins/common/files/json-members.h \
	plugins/common/files/safetensors-file.c \
	plugins/common/files/safetensors-file.h

RUN_CPPFLAGS = $(AM_CPPFLAGS) $(MSGPACK_CFLAGS) $(XXHASH_CFLAGS)
noinst_LTLIBRARIES += plugins/librun.la
plugins_librun_la_CPPFLAGS = $(RUN_CPPFLAGS)
plugins_librun_la_LIBADD = $(MSGPACK_LIBS) $(XXHASH_LIBS)
plugins_librun_la_SOURCES = \
	plugins/common/run/claim.c \
	plugins/common/run/claim.h \
	plugins/common/run/folder.c \
	plugins/common/run/folder.h \
	plugins/common/run/format.h \
	plugins/common/run/frame.c \
	plugins/common/run/frame.h \
	plugins/common/run/hash.h \
	plugins/common/run/overwrite.c \
	plugins/common/run/overwrite.h \
	plugins/common/run/record.c \
	plugins/common/run/record.h

noinst_LTLIBRARIES += plugins/libsources.la
plugins_libsources_la_SOURCES = plugins/common/run/sources.c plugins/common/run/sources.h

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

noinst_LTLIBRARIES += plugins/libkernels.la
plugins_libkernels_la_SOURCES = \
	plugins/common/kernels/geometry.c \
	plugins/common/kernels/geometry.h \
	plugins/common/kernels/includes.c \
	plugins/common/kernels/includes.h \
	plugins/common/kernels/signature.c \
	plugins/common/kernels/signature.h \
	plugins/common/kernels/toolchain.c \
	plugins/common/kernels/toolchain.h

GPU_HEADERS_TO_EMBED = \
	plugins/common/gpu/device/hip-on-cuda.hpp \
	plugins/common/gpu/device/cuda-driver.hpp \
	plugins/common/gpu/device/integers.hpp \
	plugins/common/gpu/device/standard.hpp \
	plugins/common/kernels/signature.hpp
plugins/common/gpu-headers.c: plugins/common/embed.sh $(GPU_HEADERS_TO_EMBED)
	$(call EMBED,gpu_headers)
EXTRA_DIST += $(GPU_HEADERS_TO_EMBED)
CLEANFILES += plugins/common/gpu-headers.c

# libelf comes with libdw.
noinst_LTLIBRARIES += plugins/libgpu.la
plugins_libgpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(CPU_BACKEND_CFLAGS) $(MSGPACK_CFLAGS)
plugins_libgpu_la_LIBADD = plugins/libkernels.la plugins/libcommon.la $(CPU_BACKEND_LIBS) \
	$(MSGPACK_LIBS)
nodist_plugins_libgpu_la_SOURCES = plugins/common/gpu-headers.c
plugins_libgpu_la_SOURCES = \
	plugins/common/gpu/api.h \
	plugins/common/gpu/cache.c \
	plugins/common/gpu/cache.h \
	plugins/common/gpu/compiler.c \
	plugins/common/gpu/compiler.h \
	plugins/common/gpu/devices.c \
	plugins/common/gpu/devices.h \
	plugins/common/gpu/gpu.c \
	plugins/common/gpu/gpu.h \
	plugins/common/gpu/image.c \
	plugins/common/gpu/image.h \
	plugins/common/gpu/metadata.c \
	plugins/common/gpu/metadata.h \
	plugins/common/gpu/module.c \
	plugins/common/gpu/module.h \
	plugins/common/gpu/rtc.c \
	plugins/common/gpu/rtc.h \
	plugins/common/gpu/runtime.c \
	plugins/common/gpu/runtime.h \
	plugins/common/gpu/vendor.h

if WITH_OPENCL
noinst_LTLIBRARIES += plugins/libopencl.la
plugins_libopencl_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CFLAGS)
plugins_libopencl_la_SOURCES = \
	plugins/common/oclgrind.c \
	plugins/common/oclgrind.h \
	plugins/common/opencl-faults.c \
	plugins/common/opencl-faults.h \
	plugins/common/opencl-types.c \
	plugins/common/opencl-types.h
endif
