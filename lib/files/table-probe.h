/* For a source that takes a whole folder, and must not pass over a table in it. */
#pragma once

#include <glib.h>

gboolean table_probe_has_floats(const char *path);
