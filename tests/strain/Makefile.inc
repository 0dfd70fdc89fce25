plugins_libcommon_la_SOURCES += \
	plugins/common/directory.c \
	plugins/common/directory.h \
	plugins/common/output-folder.c \
	plugins/common/output-folder.h \
	plugins/common/temporary.c \
	plugins/common/temporary.h
