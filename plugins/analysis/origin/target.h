/* Foresees what would overflow or vanish in a narrower type. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef struct Target Target;

/* Fails through the host. */
Target *target_new(const TspHost *host, const TspValue *option);
void target_free(Target *target);

/* `inputs` are those of its op so far, with their summaries. Returns 0 or -1. */
int target_see(Target *target, const TspTensor *tensor, const GPtrArray *inputs);
