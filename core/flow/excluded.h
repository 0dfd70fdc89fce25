/* Which files of a folder the user has left out, so that they are no gap in the verdict. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

/*
 * In both, `select` has a source's `ops` and `ignore`. A glob may be the file's `path` as messages
 * show it, or match the part of it that is `relative` to the source's folder.
 */

/* A glob names the file by its extension, as "*.csv" does, and so means no tensor in it. */
gboolean excluded_as_file(const TspValue *select, const char *path, const char *relative);
/* No tensor would be judged, whichever ones the file holds. */
gboolean excluded_with_contents(const TspValue *select, const char *path, const char *relative);
