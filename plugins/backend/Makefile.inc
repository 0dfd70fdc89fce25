plugin_LTLIBRARIES += plugins/backend-cpu.la
plugins_backend_cpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(CPU_BACKEND_CFLAGS)
plugins_backend_cpu_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_backend_cpu_la_LIBADD = plugins/libcommon.la $(CPU_BACKEND_LIBS)
plugins_backend_cpu_la_SOURCES = \
	plugins/backend/cpu/buffer.c \
	plugins/backend/cpu/buffer.h \
	plugins/backend/cpu/build.c \
	plugins/backend/cpu/build.h \
	plugins/backend/cpu/cpu.c \
	plugins/backend/cpu/function.c \
	plugins/backend/cpu/function.h \
	plugins/backend/cpu/prototype.c \
	plugins/backend/cpu/prototype.h \
	plugins/backend/cpu/widened.c \
	plugins/backend/cpu/widened.h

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
	plugins/backend/opencl/README.md
