HTML_PAGE = \
	plugins/analysis/html/page/charts.css \
	plugins/analysis/html/page/commands.js \
	plugins/analysis/html/page/data.js \
	plugins/analysis/html/page/dom.js \
	plugins/analysis/html/page/finding-parts.js \
	plugins/analysis/html/page/format.js \
	plugins/analysis/html/page/glance.js \
	plugins/analysis/html/page/heatmap.js \
	plugins/analysis/html/page/index.html \
	plugins/analysis/html/page/links.js \
	plugins/analysis/html/page/main.js \
	plugins/analysis/html/page/memory-view.js \
	plugins/analysis/html/page/model.js \
	plugins/analysis/html/page/op-list.js \
	plugins/analysis/html/page/op-view.js \
	plugins/analysis/html/page/order-axis.js \
	plugins/analysis/html/page/order-charts.js \
	plugins/analysis/html/page/overview.js \
	plugins/analysis/html/page/plot.js \
	plugins/analysis/html/page/profile.js \
	plugins/analysis/html/page/scales.js \
	plugins/analysis/html/page/style.css \
	plugins/analysis/html/page/tensor-charts.js \
	plugins/analysis/html/page/tensor-view.js \
	plugins/analysis/html/page/time-view.js \
	plugins/analysis/html/page/torch-call.js

plugins/analysis/html-page.c: $(HTML_PAGE)
	$(EMBED) page_files $^ >$@
CLEANFILES += plugins/analysis/html-page.c

plugin_LTLIBRARIES += plugins/analysis-html.la
plugins_analysis_html_la_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
plugins_analysis_html_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_html_la_LIBADD = plugins/libjson.la plugins/libcommon.la $(ZLIB_LIBS)
nodist_plugins_analysis_html_la_SOURCES = plugins/analysis/html-page.c
plugins_analysis_html_la_SOURCES = \
	plugins/analysis/html/entries.c \
	plugins/analysis/html/entries.h \
	plugins/analysis/html/excerpt.c \
	plugins/analysis/html/excerpt.h \
	plugins/analysis/html/gallery.c \
	plugins/analysis/html/gallery.h \
	plugins/analysis/html/html.c \
	plugins/analysis/html/kernels.c \
	plugins/analysis/html/kernels.h \
	plugins/analysis/html/ledger.c \
	plugins/analysis/html/ledger.h \
	plugins/analysis/html/page.c \
	plugins/analysis/html/page.h \
	plugins/analysis/html/payload.c \
	plugins/analysis/html/payload.h \
	plugins/analysis/html/picture.c \
	plugins/analysis/html/picture.h \
	plugins/analysis/html/pools.c \
	plugins/analysis/html/pools.h \
	plugins/analysis/html/sheet.c \
	plugins/analysis/html/sheet.h

dist_pipeline_DATA += etc/report.yaml
EXTRA_DIST += $(HTML_PAGE) plugins/analysis/html/biome.json
PLUGIN_MANUALS += plugins/analysis/html/README.md

REPORT_TESTS = tests/report/command.sh tests/report/page.sh
TESTS += $(REPORT_TESTS)
EXTRA_DIST += $(REPORT_TESTS) tests/report/browser.py tests/report/conftest.py \
	tests/report/test_faults.py tests/report/test_sources.py tests/report/test_views.py \
	bench/report.py

BENCHMARKS += bench-report
bench-report: all bench/capture$(EXEEXT)
	$(WITH_PACKAGE) $(NUMPY_INTERPRETER) -u $(srcdir)/bench/report.py ./tenspect bench/capture$(EXEEXT)
