plugindir = $(pkglibdir)
plugin_LTLIBRARIES =
PLUGIN_LDFLAGS = -module -avoid-version -shared

include plugins/common/Makefile.inc
include plugins/backend/Makefile.inc
include plugins/source/Makefile.inc
include plugins/analysis/Makefile.inc

PLUGIN_MANUALS = \
	plugins/analysis/compare/README.md \
	plugins/analysis/export/README.md \
	plugins/analysis/extract/README.md \
	plugins/analysis/html/README.md \
	plugins/analysis/memory/README.md \
	plugins/analysis/origin/README.md \
	plugins/analysis/profile/README.md \
	plugins/analysis/show/README.md \
	plugins/analysis/trace/README.md \
	plugins/analysis/ttnn-json/README.md \
	plugins/analysis/ttnn/README.md \
	plugins/analysis/watchpoints/README.md \
	plugins/backend/cpu/README.md \
	plugins/backend/cuda/README.md \
	plugins/backend/hip/README.md \
	plugins/backend/opencl/README.md \
	plugins/backend/python/README.md \
	plugins/source/mindspore/README.md \
	plugins/source/ninodes/README.md \
	plugins/source/npy/README.md \
	plugins/source/npz/README.md \
	plugins/source/pickle/README.md \
	plugins/source/raw/README.md \
	plugins/source/safetensors/README.md \
	plugins/source/shards/README.md \
	plugins/source/torch/README.md \
	plugins/source/ttnn/README.md \
	plugins/source/unread/README.md
