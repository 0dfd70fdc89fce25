/* Lets a source that reads a whole folder notice a table of floats that it would otherwise skip. */
#pragma once

#include <glib.h>

gboolean table_probe_has_floats(const char *path);
