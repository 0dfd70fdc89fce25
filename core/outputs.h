/* Keeps what stages write apart: from other cases and processes, and from what is being read. */
#pragma once

#include "core/flow/stage.h"

/* Puts `part` into each of the stage's TSP_OPTION_OUTPUT paths, before it is opened. */
void outputs_separate(Stage *stage, const char *part);
/*
 * Fails if a stage would replace `source` (which may be NULL), or a source in any stage's options.
 * `store` is the stage that writes a run, if there is one.
 */
gboolean outputs_spare_sources(const Run *run, const Stage *store, const char *source,
                               GError **error);
