/* Pairs a source's tensors by name with those of a stored reference, and judges each pair. */
#pragma once

#include <tenspect/host.h>

typedef struct Stored Stored;

/* Reads the reference's index, but none of its values. NULL after fail(). */
Stored *stored_new(const TspHost *host, const TspValue *reference);
void stored_free(Stored *stored);
int stored_event(Stored *stored, const TspEvent *event);
int stored_finish(Stored *stored);
