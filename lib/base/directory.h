/* Lists a folder. GDir treats a failed read as the end, which would hide files from a check. */
#pragma once

#include <glib.h>

/* The names in no order, without "." and "..". NULL, with errno set, unless all were read. */
GPtrArray *directory_list(const char *path);
