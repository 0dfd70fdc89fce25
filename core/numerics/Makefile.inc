noinst_LTLIBRARIES += core/libnumerics.la
core_libnumerics_la_SOURCES = \
	core/numerics/dtype.c \
	core/numerics/element.c \
	core/numerics/float-mode.h \
	core/numerics/numerics.h \
	core/numerics/plain.c
core_libnumerics_la_LIBADD = -lm
