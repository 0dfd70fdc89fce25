plugins_analysis_show_la_SOURCES += \
	plugins/analysis/show/histogram.c \
	plugins/analysis/show/histogram.h

PLUGIN_MANUALS += plugins/analysis/show/README.md
TESTS += tests/show.sh
EXTRA_DIST += tests/show.sh
