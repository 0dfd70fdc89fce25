/* Hands events and findings to a run's analyses, in their order. */
#pragma once

#include "core/flow/run.h"

/* Turns what a stage's callback returned into an error, or in a captured process into a finding. */
gboolean run_check_stage(Run *run, guint number, int status, GError **error);
/* Hands an event to the stages from `first` on. */
gboolean run_deliver(Run *run, guint first, const TspEvent *event, GError **error);
/* Records a finding and delivers it in the same way. Returns its id, or 0. */
uint64_t run_report(Run *run, guint first, const char *plugin, const TspFinding *finding,
                    GError **error);
