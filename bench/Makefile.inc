EXTRA_PROGRAMS += bench/in-memory
CLEANFILES += bench/in-memory$(EXEEXT)
EXTRA_DIST += bench/whole_process.py bench/with_numpy.py
bench_in_memory_SOURCES = bench/in-memory.c bench/plain-read.h
bench_in_memory_LDADD = core/libnumerics.la $(GLIB_LIBS)

# A Python that has NumPy.
NUMPY_INTERPRETER = /usr/bin/python3

BENCHMARKS = bench-in-memory bench-whole-process
.PHONY: bench $(BENCHMARKS)
# One at a time, even under -j.
bench:
	for target in $(BENCHMARKS); do $(MAKE) $(AM_MAKEFLAGS) $$target || exit; done

bench-in-memory: bench/in-memory$(EXEEXT)
	bench/in-memory$(EXEEXT)

bench-whole-process: all
	$(NUMPY_INTERPRETER) -u $(srcdir)/bench/whole_process.py ./tenspect
