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

EXTRA_PROGRAMS += bench/capture
CLEANFILES += bench/capture$(EXEEXT)
EXTRA_DIST += bench/capturing.py bench/pytorch.py bench/diagnosis/faults.py bench/diagnosis/networks.py
bench_capture_SOURCES = bench/capture.c
bench_capture_LDADD = libtenspect-capture.a
WITH_PACKAGE = PYTHONDONTWRITEBYTECODE=1 TENSPECT_LIBRARY='$(abs_builddir)/.libs/libtenspect.so.0' \
	PYTHONPATH="$(abs_srcdir)/python"

BENCHMARKS += bench-capture bench-diagnosis bench-pytorch
bench-capture: all bench/capture$(EXEEXT)
	$(WITH_PACKAGE) $(NUMPY_INTERPRETER) -u $(srcdir)/bench/capturing.py ./tenspect bench/capture$(EXEEXT)

WITH_TRANSFORMERS = \
	test -d "$$TENSPECT_PEERS-models" || { echo "This needs Transformers; ./dev bench has it."; exit 0; }; \
	$(WITH_PACKAGE):"$$TENSPECT_PEERS-models" "$$TENSPECT_PEERS/bin/python" -u

bench-diagnosis: all
	@$(WITH_TRANSFORMERS) $(srcdir)/bench/diagnosis/faults.py

bench-pytorch: all
	@$(WITH_TRANSFORMERS) $(srcdir)/bench/pytorch.py
