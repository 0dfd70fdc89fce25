/* The reasons of gaps, which docs/commands.md lists. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* The details of a gap that has only a reason. */
#define GAP_DETAILS(reason) TSP_MAP(NULL, (&(TspValue)TSP_TEXT("reason", reason)), 1)

/* Whether the gap means that all later events are missing, whichever op it is on. */
static inline gboolean
gap_cuts_short(const TspFinding *finding)
{
    return g_str_equal(finding->kind, "incomplete") &&
           g_str_equal(tsp_value_get(&finding->details, "reason")->text ?: "exit", "exit");
}
