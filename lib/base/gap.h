/* The reasons of gaps, which docs/commands.md lists. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* The details of a gap that says no more than its reason. */
#define GAP_DETAILS(reason) TSP_MAP(NULL, (&(TspValue)TSP_TEXT("reason", reason)), 1)

/* All that would have followed is missing, wherever it happened. */
static inline gboolean
gap_cuts_short(const TspFinding *finding)
{
    return g_str_equal(finding->kind, "incomplete") &&
           g_str_equal(tsp_value_get(&finding->details, "reason")->text ?: "exit", "exit");
}
