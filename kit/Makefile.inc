# The command finds these beside the folder of its pipelines.
nobase_dist_pkgdata_DATA = \
	kit/schema/outline.yaml \
	kit/templates/analysis/pipeline.yaml \
	kit/templates/analysis/plugin.c \
	kit/templates/analysis/softmax.c \
	kit/templates/analysis/test.sh \
	kit/templates/backend/kernel.c \
	kit/templates/backend/pipeline.yaml \
	kit/templates/backend/plugin.c \
	kit/templates/backend/reference.c \
	kit/templates/backend/self-test/my-plugin.c \
	kit/templates/backend/test.sh \
	kit/templates/common/Makefile \
	kit/templates/common/tap.sh \
	kit/templates/source/pipeline.yaml \
	kit/templates/source/plugin.c \
	kit/templates/source/sample.idx \
	kit/templates/source/test.sh

# A cross build cannot run the command. There, `tenspect plugins --schema` makes it on the target.
if !CROSS_COMPILING
nodist_pkgdata_DATA = pipeline.schema.json
CLEANFILES += pipeline.schema.json
pipeline.schema.json: kit/schema/outline.yaml tenspect$(EXEEXT) $(PLUGINS)
	$(AM_V_GEN)TENSPECT_PLUGIN_PATH= ./tenspect$(EXEEXT) plugins --schema >$@.tmp && mv $@.tmp $@
endif

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = kit/completion/tenspect.bash

KIT_TESTS = tests/kit/completion.sh tests/kit/new.sh tests/kit/schema.sh tests/kit/test-suite.sh
TESTS += $(KIT_TESTS)
EXTRA_DIST += $(KIT_TESTS) tests/kit/lib.sh tests/kit/press-tab.py tests/kit/validate.py kit/templates/.clang-tidy
