/* Keeps findings, and decides which of them explain which. */
#pragma once

#include <glib.h>
#include <tenspect/tenspect.h>

typedef struct {
    TspFinding public;
    uint64_t position;
} Finding;

gboolean finding_validate(const TspFinding *finding, GError **error);
/* `position` places a finding that has no op of this run. */
const TspFinding *findings_add(GPtrArray *findings, const char *plugin, const TspFinding *finding,
                               uint64_t position, GError **error);
/* The id of the same finding, if a source has just given it for this op; or 0. */
uint64_t findings_find_stored(const GPtrArray *findings, const char *plugin,
                              const TspFinding *finding);
void finding_free(Finding *finding);
/* FALSE unless `cause` is an earlier finding than `id`. */
gboolean findings_explain(GPtrArray *findings, uint64_t id, uint64_t cause);
gboolean findings_amend(GPtrArray *findings, uint64_t id, const char *lines,
                        const TspValue *details);

/* Links each consequence to its root cause, sorts, and gives the verdict. */
TspVerdict findings_conclude(GPtrArray *findings);
