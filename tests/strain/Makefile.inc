STRAIN_TESTS = \
	tests/strain/compiler.sh \
	tests/strain/locale.sh \
	tests/strain/outputs.sh \
	tests/strain/paths.sh \
	tests/strain/reads.sh \
	tests/strain/runs.sh \
	tests/strain/streams.sh

TESTS += $(STRAIN_TESTS)
EXTRA_DIST += $(STRAIN_TESTS) tests/strain/lib.sh tests/strain/fault.c tests/strain/in-locale.c
