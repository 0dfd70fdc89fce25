core_libcore_la_SOURCES += \
	core/worker/wire.c \
	core/worker/wire.h \
	core/worker/worker.c \
	core/worker/worker.h
