/*
 * Holds back the hits of tensors that have met a condition from the start, until the end shows
 * whether they stopped.
 */
#pragma once

#include "plugins/analysis/watchpoints/outcome.h"

typedef struct InitialHits InitialHits;

InitialHits *initial_hits_new(const TspHost *host);
void initial_hits_free(InitialHits *hits);

/* For each outcome of a watchpoint with `except_initial`. Returns whether it is held back. */
gboolean initial_hits_hold(InitialHits *hits, const WatchOutcome *outcome);
/* The outcomes that are still held, one for each tensor. They last as long as `hits`. */
GPtrArray *initial_hits_left(const InitialHits *hits);
