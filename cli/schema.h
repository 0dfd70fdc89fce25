/* `tenspect plugins --schema` */
#pragma once

#include <glib.h>

/* A JSON Schema for pipeline files, with the plugins that are installed now. NULL on failure. */
char *schema_text(GError **error);
