core_libcore_la_SOURCES += \
	core/capture/session.c \
	core/capture/session.h \
	core/capture/settings.c \
	core/capture/settings.h \
	core/capture/view-gaps.c \
	core/capture/view-gaps.h

# The library has the functions of capture.h too, for Python and for programs that run pipelines.
libtenspect_la_SOURCES += \
	core/capture/capture.c \
	core/capture/entries.h \
	core/capture/stub.c

# Static, so that an instrumented program runs where Tenspect is not installed.
lib_LIBRARIES = libtenspect-capture.a
libtenspect_capture_a_CPPFLAGS = $(AM_CPPFLAGS) -DLIBDIR='"$(libdir)"'
libtenspect_capture_a_CFLAGS = $(AM_CFLAGS) -fPIC
libtenspect_capture_a_SOURCES = \
	core/capture/stub-loader.c \
	core/capture/stub.c

pkginclude_HEADERS += include/tenspect/capture.h
