pipelinedir = $(pkgdatadir)/pipelines
dist_pipeline_DATA = etc/check.yaml etc/diff.yaml etc/ls.yaml etc/record.yaml etc/show.yaml
defaultsdir = $(pipelinedir)/defaults
dist_defaults_DATA = etc/defaults/alone.yaml etc/defaults/store.yaml etc/defaults/with-reference.yaml

transformerdir = $(pkgdatadir)/examples/transformer
dist_transformer_DATA = \
	etc/examples/transformer/block.yaml \
	etc/examples/transformer/kernels.cl \
	etc/examples/transformer/reference.c \
	etc/examples/transformer/softmax-fixed.cl \
	etc/examples/transformer/softmax.cl
