CPU_HEADERS_TO_EMBED = \
	plugins/backend/cpu/device/angles.h \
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
	lib/kernels/signature.hpp
plugins/backend/cpu-headers.c: lib/base/embed.sh $(CPU_HEADERS_TO_EMBED)
	$(call EMBED,cpu_headers)
EXTRA_DIST += $(CPU_HEADERS_TO_EMBED)
CLEANFILES += plugins/backend/cpu-headers.c

# The tests' stand-in for a GPU runs its kernels with this too.
noinst_LTLIBRARIES += plugins/backend/libcpu.la
plugins_backend_libcpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(CPU_BACKEND_CFLAGS)
plugins_backend_libcpu_la_LIBADD = lib/libkernels.la lib/libbase.la $(CPU_BACKEND_LIBS)
nodist_plugins_backend_libcpu_la_SOURCES = plugins/backend/cpu-headers.c
plugins_backend_libcpu_la_SOURCES = \
	plugins/backend/cpu/angles.c \
	plugins/backend/cpu/angles.h \
	plugins/backend/cpu/buffer.c \
	plugins/backend/cpu/buffer.h \
	plugins/backend/cpu/build.c \
	plugins/backend/cpu/build.h \
	plugins/backend/cpu/compiler.c \
	plugins/backend/cpu/compiler.h \
	plugins/backend/cpu/fault.c \
	plugins/backend/cpu/fault.h \
	plugins/backend/cpu/fiber.c \
	plugins/backend/cpu/fiber.h \
	plugins/backend/cpu/function.c \
	plugins/backend/cpu/function.h \
	plugins/backend/cpu/headers.c \
	plugins/backend/cpu/headers.h \
	plugins/backend/cpu/key.c \
	plugins/backend/cpu/key.h \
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

PLUGINS += plugins/backend-cpu.la
plugins_backend_cpu_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_cpu_la_LIBADD = plugins/backend/libcpu.la
plugins_backend_cpu_la_SOURCES = plugins/backend/cpu/cpu.c

PLUGINS += plugins/backend-cuda.la
plugins_backend_cuda_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_cuda_la_LIBADD = lib/libgpu.la
plugins_backend_cuda_la_SOURCES = plugins/backend/cuda/cuda.c

PLUGINS += plugins/backend-hip.la
plugins_backend_hip_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_hip_la_LIBADD = lib/libgpu.la
plugins_backend_hip_la_SOURCES = plugins/backend/hip/hip.c

PYTHON_BRIDGE = plugins/backend/python/bridge.py
plugins/backend/python-sources.c: lib/base/embed.sh $(PYTHON_BRIDGE)
	$(call EMBED,python_sources)
EXTRA_DIST += $(PYTHON_BRIDGE)
CLEANFILES += plugins/backend/python-sources.c

PLUGINS += plugins/backend-python.la
plugins_backend_python_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_backend_python_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_python_la_LIBADD = lib/libkernels.la lib/libbase.la $(JSON_LIBS)
nodist_plugins_backend_python_la_SOURCES = plugins/backend/python-sources.c
plugins_backend_python_la_SOURCES = \
	plugins/backend/python/interpreter.c \
	plugins/backend/python/interpreter.h \
	plugins/backend/python/python.c

if WITH_OPENCL
PLUGINS += plugins/backend-opencl.la
plugins_backend_opencl_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CFLAGS)
plugins_backend_opencl_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_opencl_la_LIBADD = lib/libopencl.la lib/libkernels.la \
	lib/libbase.la $(OPENCL_LIBS)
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
