plugin_LTLIBRARIES += plugins/analysis-extract.la
plugins_analysis_extract_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_analysis_extract_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_extract_la_LIBADD = plugins/libjson.la plugins/libsources.la plugins/libcommon.la
nodist_plugins_analysis_extract_la_SOURCES = plugins/analysis/extract-script.c
plugins_analysis_extract_la_SOURCES = \
	plugins/analysis/extract/arguments.c \
	plugins/analysis/extract/arguments.h \
	plugins/analysis/extract/case.c \
	plugins/analysis/extract/case.h \
	plugins/analysis/extract/extract.c \
	plugins/analysis/extract/pipeline.c \
	plugins/analysis/extract/pipeline.h \
	plugins/analysis/extract/torch.c \
	plugins/analysis/extract/torch.h \
	plugins/analysis/extract/yaml.c \
	plugins/analysis/extract/yaml.h

plugins/analysis/extract-script.c: plugins/analysis/extract/replay.py
	$(EMBED) extract_script $^ >$@
CLEANFILES += plugins/analysis/extract-script.c

dist_pipeline_DATA += etc/extract.yaml
PLUGIN_MANUALS += plugins/analysis/extract/README.md
EXTRACT_TESTS = tests/extract/programs.sh tests/extract/recorded.sh tests/extract/torch.sh
TESTS += $(EXTRACT_TESTS)
EXTRA_DIST += $(EXTRACT_TESTS) tests/extract/lib.sh plugins/analysis/extract/replay.py
