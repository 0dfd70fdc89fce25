/* The files by which an Ascend device says that a task has overflowed. */
#pragma once

#include "plugins/source/mindspore/entry.h"
#include "plugins/source/mindspore/layout.h"

/* A set for one step of one rank. */
GHashTable *markers_new(void);
void markers_add(GHashTable *markers, const DumpEntry *entry);
/* Those in the rank's debug_files. Returns 0 or -1. */
int markers_add_beside(const TspHost *host, GHashTable *markers, const DumpFolder *folder);

/* Whether the entry's task has a marker. If so, the marker counts as claimed. */
gboolean markers_claim(GHashTable *markers, const DumpEntry *entry);
/* The file names of those that no entry has claimed, in order. They belong to the set. */
GPtrArray *markers_unclaimed(GHashTable *markers);
