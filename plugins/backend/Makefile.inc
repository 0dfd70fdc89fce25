# Sources for other compilers and for Python travel inside the plugins.
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/plugins/backend/shared/embed.sh
EXTRA_DIST += plugins/backend/shared/embed.sh $(CPU_HEADERS_TO_EMBED) $(GPU_HEADERS_TO_EMBED) \
	plugins/backend/python/bridge.py
CLEANFILES += plugins/backend/cpu-headers.c plugins/backend/gpu-headers.c \
	plugins/backend/python-sources.c

CPU_HEADERS_TO_EMBED = \
	plugins/backend/cpu/device/atomics.hpp \
	plugins/backend/cpu/device/device.hpp \
	plugins/backend/cpu/device/functions.hpp \
	plugins/backend/cpu/device/module.h \
	plugins/backend/cpu/device/sanitize.h \
	plugins/backend/cpu/device/small-floats.hpp \
	plugins/backend/cpu/device/threads.hpp \
	plugins/backend/cpu/device/vectors.hpp \
	plugins/backend/cpu/device/warps.hpp \
	plugins/backend/cpu/device/widened.h \
	plugins/backend/shared/signature.hpp
GPU_HEADERS_TO_EMBED = \
	plugins/backend/gpu/device/hip-on-cuda.hpp \
	plugins/backend/gpu/device/integers.hpp \
	plugins/backend/gpu/device/standard.hpp \
	plugins/backend/shared/signature.hpp

plugins/backend/cpu-headers.c: $(CPU_HEADERS_TO_EMBED)
	$(EMBED) cpu_headers $^ >$@
plugins/backend/gpu-headers.c: $(GPU_HEADERS_TO_EMBED)
	$(EMBED) gpu_headers $^ >$@
plugins/backend/python-sources.c: plugins/backend/python/bridge.py
	$(EMBED) python_sources $^ >$@

noinst_LTLIBRARIES += plugins/backend/libshared.la
plugins_backend_libshared_la_SOURCES = \
	plugins/backend/shared/embedded.h \
	plugins/backend/shared/geometry.c \
	plugins/backend/shared/geometry.h \
	plugins/backend/shared/signature.c \
	plugins/backend/shared/signature.h \
	plugins/backend/shared/toolchain.c \
	plugins/backend/shared/toolchain.h

# The tests' stand-in for a GPU runs its kernels with this too.
noinst_LTLIBRARIES += plugins/backend/libcpu.la
plugins_backend_libcpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(CPU_BACKEND_CFLAGS)
plugins_backend_libcpu_la_LIBADD = plugins/backend/libshared.la plugins/libcommon.la \
	$(CPU_BACKEND_LIBS)
nodist_plugins_backend_libcpu_la_SOURCES = plugins/backend/cpu-headers.c
plugins_backend_libcpu_la_SOURCES = \
	plugins/backend/cpu/buffer.c \
	plugins/backend/cpu/buffer.h \
	plugins/backend/cpu/build.c \
	plugins/backend/cpu/build.h \
	plugins/backend/cpu/fiber.c \
	plugins/backend/cpu/fiber.h \
	plugins/backend/cpu/function.c \
	plugins/backend/cpu/function.h \
	plugins/backend/cpu/headers.c \
	plugins/backend/cpu/headers.h \
	plugins/backend/cpu/prototype.c \
	plugins/backend/cpu/prototype.h \
	plugins/backend/cpu/races.c \
	plugins/backend/cpu/races.h \
	plugins/backend/cpu/rewrite.c \
	plugins/backend/cpu/rewrite.h \
	plugins/backend/cpu/scheduler.c \
	plugins/backend/cpu/scheduler.h \
	plugins/backend/cpu/shared-memory.c \
	plugins/backend/cpu/shared-memory.h \
	plugins/backend/cpu/simt.c \
	plugins/backend/cpu/simt.h \
	plugins/backend/cpu/source-line.c \
	plugins/backend/cpu/source-line.h \
	plugins/backend/cpu/watch.c \
	plugins/backend/cpu/watch.h \
	plugins/backend/cpu/widened.c \
	plugins/backend/cpu/widened.h

plugin_LTLIBRARIES += plugins/backend-cpu.la
plugins_backend_cpu_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_cpu_la_LIBADD = plugins/backend/libcpu.la
plugins_backend_cpu_la_SOURCES = plugins/backend/cpu/cpu.c

# libelf comes with libdw.
noinst_LTLIBRARIES += plugins/backend/libgpu.la
plugins_backend_libgpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(CPU_BACKEND_CFLAGS) $(MSGPACK_CFLAGS)
plugins_backend_libgpu_la_LIBADD = plugins/backend/libshared.la plugins/libcommon.la \
	$(CPU_BACKEND_LIBS) $(MSGPACK_LIBS)
nodist_plugins_backend_libgpu_la_SOURCES = plugins/backend/gpu-headers.c
plugins_backend_libgpu_la_SOURCES = \
	plugins/backend/gpu/api.h \
	plugins/backend/gpu/compiler.c \
	plugins/backend/gpu/compiler.h \
	plugins/backend/gpu/devices.c \
	plugins/backend/gpu/devices.h \
	plugins/backend/gpu/gpu.c \
	plugins/backend/gpu/gpu.h \
	plugins/backend/gpu/image.c \
	plugins/backend/gpu/image.h \
	plugins/backend/gpu/includes.c \
	plugins/backend/gpu/includes.h \
	plugins/backend/gpu/metadata.c \
	plugins/backend/gpu/metadata.h \
	plugins/backend/gpu/module.c \
	plugins/backend/gpu/module.h \
	plugins/backend/gpu/rtc.c \
	plugins/backend/gpu/rtc.h \
	plugins/backend/gpu/runtime.c \
	plugins/backend/gpu/runtime.h \
	plugins/backend/gpu/vendor.h

plugin_LTLIBRARIES += plugins/backend-hip.la
plugins_backend_hip_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_hip_la_LIBADD = plugins/backend/libgpu.la
plugins_backend_hip_la_SOURCES = plugins/backend/hip/hip.c

plugin_LTLIBRARIES += plugins/backend-cuda.la
plugins_backend_cuda_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_cuda_la_LIBADD = plugins/backend/libgpu.la
plugins_backend_cuda_la_SOURCES = plugins/backend/cuda/cuda.c

plugin_LTLIBRARIES += plugins/backend-python.la
plugins_backend_python_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_backend_python_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_python_la_LIBADD = plugins/backend/libshared.la plugins/libcommon.la $(JSON_LIBS)
nodist_plugins_backend_python_la_SOURCES = plugins/backend/python-sources.c
plugins_backend_python_la_SOURCES = \
	plugins/backend/python/interpreter.c \
	plugins/backend/python/interpreter.h \
	plugins/backend/python/python.c

if WITH_OPENCL
plugin_LTLIBRARIES += plugins/backend-opencl.la
plugins_backend_opencl_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CFLAGS)
plugins_backend_opencl_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_opencl_la_LIBADD = plugins/libcommon.la $(OPENCL_LIBS)
plugins_backend_opencl_la_SOURCES = \
	plugins/backend/opencl/api.c \
	plugins/backend/opencl/api.h \
	plugins/backend/opencl/build.c \
	plugins/backend/opencl/build.h \
	plugins/backend/opencl/devices.c \
	plugins/backend/opencl/devices.h \
	plugins/backend/opencl/kernel.c \
	plugins/backend/opencl/kernel.h \
	plugins/backend/opencl/opencl.c \
	plugins/backend/opencl/parameters.c \
	plugins/backend/opencl/parameters.h
endif

PLUGIN_MANUALS += \
	plugins/backend/cpu/README.md \
	plugins/backend/cuda/README.md \
	plugins/backend/hip/README.md \
	plugins/backend/opencl/README.md \
	plugins/backend/python/README.md

selftestdir = $(pipelinedir)/self-test
dist_selftest_DATA = \
	etc/self-test/cpu.c \
	etc/self-test/hip.hip \
	etc/self-test/opencl.cl \
	etc/self-test/python.py \
	etc/self-test/suite.yaml

dist_transformer_DATA += \
	etc/examples/transformer/kernels.hip \
	etc/examples/transformer/softmax-fixed.hip \
	etc/examples/transformer/softmax.hip

attentiondir = $(pkgdatadir)/examples/attention
dist_attention_DATA = \
	etc/examples/attention/attention.hip \
	etc/examples/attention/attention.yaml \
	etc/examples/attention/reference.py

include tests/stand-in/Makefile.inc

BACKEND_TESTS = \
	tests/backend-cpu-hip.sh \
	tests/backend-cuda.sh \
	tests/backend-hip.sh \
	tests/backend-python.sh \
	tests/backend-stand-in.sh \
	tests/cases.sh \
	tests/self-test.sh
TESTS += $(BACKEND_TESTS)
EXTRA_DIST += $(BACKEND_TESTS) tests/kernels/declarations.cpp tests/kernels/portable.hip \
	tests/kernels/simt.hip tests/kernels/toolkit.sh

EXTRA_DIST += bench/host_kernels.py
BENCHMARKS += bench-host-kernels
bench-host-kernels: all
	$(NUMPY_INTERPRETER) -u $(srcdir)/bench/host_kernels.py ./tenspect
