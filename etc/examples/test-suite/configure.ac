AC_INIT([kernels], [1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign -Wall])
AC_PROG_AWK

# On PATH, or else where pkg-config says, less the backslash that it puts before a space.
AC_ARG_VAR([TENSPECT], [the tenspect command])
tenspect_bindir=$(${PKG_CONFIG-pkg-config} --variable=bindir tenspect 2>/dev/null | tr -d '\\')
AC_PATH_PROG([TENSPECT], [tenspect], [], [$PATH${tenspect_bindir:+:$tenspect_bindir}])
AS_IF([test -z "$TENSPECT"], [AC_MSG_ERROR([the tests need tenspect; put it on PATH, or set TENSPECT])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
