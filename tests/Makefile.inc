AM_TESTS_ENVIRONMENT = export TENSPECT_BUILD='$(abs_top_builddir)' TENSPECT_SOURCE='$(abs_top_srcdir)';

SHELL_TESTS = \
	tests/backend-cpu.sh \
	tests/backend-opencl.sh \
	tests/blame.sh \
	tests/command.sh \
	tests/diff.sh \
	tests/example.sh \
	tests/install.sh \
	tests/kernel-checks.sh \
	tests/npy.sh \
	tests/pipeline-files.sh \
	tests/plugins.sh \
	tests/runner.sh

check_PROGRAMS += tests/library.test
tests_library_test_SOURCES = tests/library.c
tests_library_test_LDADD = libtenspect.la $(GLIB_LIBS)

TESTS += $(SHELL_TESTS) tests/library.test
EXTRA_DIST += $(SHELL_TESTS) tests/lib.sh tests/leaks.supp \
	tests/kernels/suite.c tests/kernels/suite.cl \
	tests/plugins/analysis-limit.c tests/plugins/source-ramp.c

clean-local:
	rm -rf tests/cache
