# -rpath makes libtool build them shared.
check_LTLIBRARIES += tests/strain/fault.la tests/strain/in-locale.la
tests_strain_fault_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
tests_strain_fault_la_SOURCES = tests/strain/fault.c
tests_strain_in_locale_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
tests_strain_in_locale_la_SOURCES = tests/strain/in-locale.c

STRAIN_TESTS = \
	tests/strain/compiler.sh \
	tests/strain/locale.sh \
	tests/strain/outputs.sh \
	tests/strain/paths.sh \
	tests/strain/reads.sh \
	tests/strain/runs.sh \
	tests/strain/streams.sh

TESTS += $(STRAIN_TESTS)
EXTRA_DIST += $(STRAIN_TESTS) tests/strain/lib.sh
