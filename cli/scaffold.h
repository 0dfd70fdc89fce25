/* `tenspect plugins --new` */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

/* Writes the folder `name`, whole or not at all. Adds each file's path to the list `files`. */
gboolean scaffold_write(const char *kind, const char *name, TspValue *files, GError **error);
