noinst_LTLIBRARIES += core/libnumerics.la
core_libnumerics_la_SOURCES = \
	core/numerics/numerics.h
core_libnumerics_la_LIBADD = -lm
