bin_PROGRAMS += tenspect
tenspect_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
tenspect_LDADD = core/libcore.la $(JSON_LIBS)
tenspect_SOURCES = \
	cli/cases.c \
	cli/cases.h \
	cli/commands.c \
	cli/commands.h \
	cli/json.c \
	cli/json.h \
	cli/listing.c \
	cli/listing.h \
	cli/main.c \
	cli/report.c \
	cli/report.h \
	cli/tap.c \
	cli/tap.h \
	cli/terminal.c \
	cli/terminal.h \
	cli/wording.c \
	cli/wording.h
