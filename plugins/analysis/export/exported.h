/* What the exporters of values share. */
#pragma once

#include "lib/analysis/output.h"

/* Start from a zeroed one. */
typedef struct {
    GHashTable *names; /* How often each was asked for. */
    uint64_t written, without_values;
} Exported;

void exported_clear(Exported *exported);

/*
 * A name with all of the tensor's key. `escape` is optional, and is applied before it is made
 * unique.
 */
char *exported_name(Exported *exported, const TspTensor *tensor, char *(*escape)(const char *));
/* FALSE for a tensor that has no values, or damaged ones. */
gboolean exported_admit(Exported *exported, const TspHost *host, const TspTensor *tensor);
/* Says what was left out, and fails if that is everything. */
int exported_finish(const TspHost *host, void *state);
