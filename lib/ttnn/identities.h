/* Gives tensors the ids that tie a report's producers to their consumers, and writes their rows. */
#pragma once

#include "lib/ttnn/arena.h"

typedef struct Identities Identities;

/* Both are borrowed. */
Identities *identities_new(ReportDraft *draft, const Arena *arena);
void identities_free(Identities *identities);

/*
 * An input has the id of what was last seen in its memory with the same version and view. An output
 * has a new one, unless it only passes on the result of an op inside its own. For an input
 * that is a new view of an earlier result, `base` gets that result's id; else 0.
 */
int64_t identities_assign(Identities *identities, const TspTensor *tensor, int64_t *base);
void identities_forget(Identities *identities, uint64_t memory_id);
