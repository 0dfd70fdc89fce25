EXTRA_PROGRAMS += bench/in-memory
CLEANFILES += bench/in-memory$(EXEEXT)
bench_in_memory_SOURCES = bench/in-memory.c
bench_in_memory_LDADD = core/libnumerics.la $(GLIB_LIBS)

.PHONY: bench
bench: all bench/in-memory$(EXEEXT)
	bench/in-memory$(EXEEXT)
