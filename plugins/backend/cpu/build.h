/* Compiles a file into a shared library, and keeps it for next time. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* All but the first two are optional. */
typedef struct {
    const char *file, *options;
    gboolean is_cxx;
    gboolean needs_alignment;           /* `sanitize` also reports a misaligned access. */
    const char *flags;                  /* Before the options. */
    const char *const *ignored_options; /* By how they start. */
    const char *prelude;                /* One of the backend's headers, to come before the file. */
    char *(*rewrite)(const char *preprocessed);
    const char *ending;                /* With `rewrite`: source to follow what that gives. */
    char *(*explain)(const char *log); /* Words to follow "does not compile". */
} Recipe;

/* The library's path, or NULL after fail(). */
char *build_library(const TspHost *host, const Recipe *recipe);
/* The same for a C file. `prelude` is optional. */
char *build_c_library(const TspHost *host, const TspLaunch *launch, const char *prelude);
