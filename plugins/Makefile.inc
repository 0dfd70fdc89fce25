noinst_LTLIBRARIES += plugins/libcommon.la
plugins_libcommon_la_LIBADD = $(GLIB_LIBS) -lm
plugins_libcommon_la_SOURCES = \
	plugins/common/artifact.c \
	plugins/common/artifact.h \
	plugins/common/clock.h \
	plugins/common/communication.h \
	plugins/common/format.c \
	plugins/common/format.h \
	plugins/common/lineage.c \
	plugins/common/lineage.h \
	plugins/common/names.c \
	plugins/common/names.h \
	plugins/common/npy.c \
	plugins/common/npy.h \
	plugins/common/output.c \
	plugins/common/output.h \
	plugins/common/quantity.c \
	plugins/common/quantity.h \
	plugins/common/region.c \
	plugins/common/region.h \
	plugins/common/slice.c \
	plugins/common/slice.h \
	plugins/common/table.c \
	plugins/common/table.h \
	plugins/common/tensor.c \
	plugins/common/tensor.h

plugindir = $(pkglibdir)
plugin_LTLIBRARIES =
PLUGIN_LDFLAGS = -module -avoid-version -shared

plugin_LTLIBRARIES += plugins/analysis-artifacts.la
plugins_analysis_artifacts_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_artifacts_la_LIBADD = plugins/libcommon.la
plugins_analysis_artifacts_la_SOURCES = \
	plugins/analysis/artifacts/artifacts.c

plugin_LTLIBRARIES += plugins/analysis-compare.la
plugins_analysis_compare_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_compare_la_LIBADD = plugins/libcommon.la
plugins_analysis_compare_la_SOURCES = \
	plugins/analysis/compare/alignment.c \
	plugins/analysis/compare/alignment.h \
	plugins/analysis/compare/appeal.c \
	plugins/analysis/compare/appeal.h \
	plugins/analysis/compare/blame.c \
	plugins/analysis/compare/blame.h \
	plugins/analysis/compare/compare.c \
	plugins/analysis/compare/estimate.c \
	plugins/analysis/compare/estimate.h \
	plugins/analysis/compare/examine.c \
	plugins/analysis/compare/examine.h \
	plugins/analysis/compare/likeness.c \
	plugins/analysis/compare/likeness.h \
	plugins/analysis/compare/map.c \
	plugins/analysis/compare/map.h \
	plugins/analysis/compare/pair.c \
	plugins/analysis/compare/pair.h \
	plugins/analysis/compare/pairing.c \
	plugins/analysis/compare/pairing.h \
	plugins/analysis/compare/pattern.c \
	plugins/analysis/compare/pattern.h \
	plugins/analysis/compare/profile.c \
	plugins/analysis/compare/profile.h \
	plugins/analysis/compare/replayed.c \
	plugins/analysis/compare/replayed.h \
	plugins/analysis/compare/stored.c \
	plugins/analysis/compare/stored.h \
	plugins/analysis/compare/tolerance.c \
	plugins/analysis/compare/tolerance.h \
	plugins/analysis/compare/verdict.c \
	plugins/analysis/compare/verdict.h \
	plugins/analysis/compare/yardstick.c \
	plugins/analysis/compare/yardstick.h

plugin_LTLIBRARIES += plugins/analysis-events.la
plugins_analysis_events_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_events_la_LIBADD = plugins/libcommon.la
plugins_analysis_events_la_SOURCES = \
	plugins/analysis/events/events.c

plugin_LTLIBRARIES += plugins/analysis-list.la
plugins_analysis_list_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_list_la_LIBADD = plugins/libcommon.la
plugins_analysis_list_la_SOURCES = \
	plugins/analysis/list/list.c

plugin_LTLIBRARIES += plugins/analysis-origin.la
plugins_analysis_origin_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_origin_la_LIBADD = plugins/libcommon.la
plugins_analysis_origin_la_SOURCES = \
	plugins/analysis/origin/account.c \
	plugins/analysis/origin/account.h \
	plugins/analysis/origin/holdings.c \
	plugins/analysis/origin/holdings.h \
	plugins/analysis/origin/inputs.c \
	plugins/analysis/origin/origin.c \
	plugins/analysis/origin/outputs.c \
	plugins/analysis/origin/state.h \
	plugins/analysis/origin/reporter.c \
	plugins/analysis/origin/reporter.h \
	plugins/analysis/origin/target.c \
	plugins/analysis/origin/target.h \
	plugins/analysis/origin/trails.c \
	plugins/analysis/origin/trails.h \
	plugins/analysis/origin/trials.c \
	plugins/analysis/origin/trials.h

plugin_LTLIBRARIES += plugins/analysis-show.la
plugins_analysis_show_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_show_la_LIBADD = plugins/libcommon.la
plugins_analysis_show_la_SOURCES = \
	plugins/analysis/show/print.c \
	plugins/analysis/show/print.h \
	plugins/analysis/show/show.c

PLUGIN_MANUALS = \
	plugins/analysis/compare/README.md \
	plugins/analysis/origin/README.md
