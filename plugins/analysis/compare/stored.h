/* Pairs a source's tensors by name with those of a stored reference, and judges each pair. */
#pragma once

#include <tenspect/host.h>

typedef struct StoredComparison StoredComparison;

/* Reads the reference's index, but none of its values. NULL after fail(). */
StoredComparison *stored_new(const TspHost *host, const TspValue *reference);
void stored_free(StoredComparison *stored);
int stored_event(StoredComparison *stored, const TspEvent *event);
int stored_finish(StoredComparison *stored);
