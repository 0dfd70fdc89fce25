/* Lists what a folder of tensor files holds. */
#pragma once

#include <glib.h>

/*
 * The paths below `folder`, relative to it and in natural order, without hidden folders. A
 * folder that cannot be listed is an entry itself, so that its reader says why.
 */
GPtrArray *folder_list(const char *folder, GError **error);
