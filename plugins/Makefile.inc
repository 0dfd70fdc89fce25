plugindir = $(pkglibdir)
# -rpath makes libtool build a shared library, though it does not install it.
PLUGIN_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

include plugins/backend/Makefile.inc
include plugins/source/Makefile.inc
include plugins/analysis/Makefile.inc
