/* Finds the nodes that a script names, however a dump's file names spell them. */
#pragma once

#include "plugins/source/mindspore/entry.h"

/* For a list of names, which must outlive the table. */
GHashTable *nodes_index(const TspValue *names);
/* The names that stand for the entry's op. The caller frees the array. */
GPtrArray *nodes_find(GHashTable *index, const DumpEntry *entry);
