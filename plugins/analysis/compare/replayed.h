/*
 * Judges a program's launches against its reference. Blame goes by the isolated error, so an op
 * that only inherits or amplifies an error is never blamed.
 */
#pragma once

#include <tenspect/host.h>

typedef struct ReplayComparison ReplayComparison;

ReplayComparison *replayed_new(const TspHost *host);
void replayed_free(ReplayComparison *replayed);
int replayed_event(ReplayComparison *replayed, const TspEvent *event);
int replayed_finish(ReplayComparison *replayed);
