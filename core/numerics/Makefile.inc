noinst_LTLIBRARIES += core/libnumerics.la
core_libnumerics_la_SOURCES = \
	core/numerics/box-copy.c \
	core/numerics/box-read.c \
	core/numerics/box.h \
	core/numerics/compare.c \
	core/numerics/decode.c \
	core/numerics/decode.h \
	core/numerics/differences-exact.c \
	core/numerics/differences.c \
	core/numerics/differences.h \
	core/numerics/dtype.c \
	core/numerics/element.c \
	core/numerics/float-mode.h \
	core/numerics/gather.c \
	core/numerics/gather.h \
	core/numerics/histogram.c \
	core/numerics/histogram.h \
	core/numerics/kernels/avx2.c \
	core/numerics/kernels/avx512.c \
	core/numerics/kernels/choice.c \
	core/numerics/kernels/counts.h \
	core/numerics/kernels/kernels.h \
	core/numerics/kernels/narrow.h \
	core/numerics/kernels/pairs.h \
	core/numerics/kernels/portable.c \
	core/numerics/kernels/sketch.h \
	core/numerics/kernels/sums.h \
	core/numerics/kernels/table.h \
	core/numerics/kernels/vectors.h \
	core/numerics/kernels/widen.h \
	core/numerics/layout.c \
	core/numerics/layout.h \
	core/numerics/moments.h \
	core/numerics/numerics.h \
	core/numerics/pieces.c \
	core/numerics/read.c \
	core/numerics/scan.c \
	core/numerics/scan.h \
	core/numerics/summary.c \
	core/numerics/tally.c \
	core/numerics/tally.h \
	core/numerics/walk.c \
	core/numerics/walk.h \
	core/numerics/wide.c \
	core/numerics/wide.h
core_libnumerics_la_LIBADD = -lm
