AM_TESTS_ENVIRONMENT = export TENSPECT_BUILD='$(abs_top_builddir)' TENSPECT_SOURCE='$(abs_top_srcdir)';

SHELL_TESTS = \
	tests/example.sh
TESTS += $(SHELL_TESTS)
EXTRA_DIST += $(SHELL_TESTS) tests/lib.sh tests/leaks.supp

clean-local:
	rm -rf tests/cache
