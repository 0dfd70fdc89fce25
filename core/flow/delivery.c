#include "core/flow/delivery.h"

#include "core/flow/findings.h"
#include "core/flow/stage.h"
#include "lib/base/gap.h"

gboolean
run_check_stage(Run *run, guint number, int status, GError **error)
{
    Stage *stage = run->stages->pdata[number];
    if (!run->is_in_process)
        return stage_check(stage, status, error);
    g_autoptr(GError) problem = NULL;
    if (stage_check(stage, status, &problem) || stage->retired)
        return TRUE;
    stage->retired = TRUE;
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = problem->message,
                          .details = GAP_DETAILS("analysis")};
    return run_report(run, 0, "core", &finding, error) != 0;
}

gboolean
run_deliver(Run *run, guint first, const TspEvent *event, GError **error)
{
    /* Any other stage would take it for one more output. */
    gboolean is_expected =
        event->type == TSP_EVENT_TENSOR && (event->tensor->flags & TSP_TENSOR_EXPECTED);
    for (guint i = first; i < run->stages->len; i++) {
        Stage *stage = run->stages->pdata[i];
        if (!stage->opened || stage->retired ||
            (is_expected && !(stage->wanted & TSP_WANT_EXPECTED)))
            continue;
        int status = stage->plugin->event(&stage->host, stage->state, event);
        if ((status < 0 || stage->error != NULL) && !run_check_stage(run, i, status, error))
            return FALSE;
    }
    return TRUE;
}

uint64_t
run_report(Run *run, guint first, const char *plugin, const TspFinding *finding, GError **error)
{
    uint64_t stored = findings_find_stored(run->findings, plugin, finding);
    if (stored != 0)
        return stored;
    const TspFinding *recorded = findings_add(run->findings, plugin, finding, run->position, error);
    if (recorded == NULL)
        return 0;
    run->stop_requested |= (finding->flags & TSP_FINDING_STOP) != 0;
    TspEvent event = {.type = TSP_EVENT_FINDING, .op = recorded->op, .finding = recorded};
    return run_deliver(run, first, &event, error) ? recorded->id : 0;
}
