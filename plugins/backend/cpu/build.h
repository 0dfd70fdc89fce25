/* Compiles a C file into a shared library, and keeps it for next time. */
#pragma once

#include <tenspect/host.h>

/* The library's path, or NULL after fail(). `prelude` is optional source to come before the file.
 */
char *build_library(const TspHost *host, const char *file, const char *options,
                    const char *prelude);
