/* Keeps apart the files of cases and processes that run the same pipeline. */
#pragma once

#include "core/flow/stage.h"

/* Puts `part` into each of the stage's TSP_OPTION_OUTPUT paths, before it is opened. */
void outputs_separate(Stage *stage, const char *part);
