/* Interleaves shards by step and by communication, so that a value is sent before it arrives. */
#pragma once

#include "plugins/source/run/player.h"

typedef struct Merge Merge;

/* `players` must outlive it. */
Merge *merge_new(const GPtrArray *players);
void merge_free(Merge *merge);

/* Plays some records. Returns 1 while there are more, 0 at the end, or -1. */
int merge_next(Merge *merge);
