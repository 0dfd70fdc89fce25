#include "core/flow/run.h"

#include "core/flow/findings.h"
#include "core/flow/stage.h"
#include "lib/base/gap.h"

enum {
    MOST_NOTICES = 100
};

Run *
run_new(const TspObserver *observer)
{
    Run *run = g_new0(Run, 1);
    if (observer != NULL)
        memcpy(&run->observer, observer, MIN(observer->size, sizeof run->observer));
    if (run->observer.jobs <= 0)
        run->observer.jobs = (int32_t)g_get_num_processors();
    run->stages = g_ptr_array_new_with_free_func((GDestroyNotify)stage_free);
    run->findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    run->notices = g_ptr_array_new_with_free_func(g_free);
    run->noticed = g_hash_table_new(g_str_hash, g_str_equal);
    return run;
}

void
run_close_stages(Run *run)
{
    /* A stage that is closing may still call its host, so it must find no other half gone. */
    g_autoptr(GPtrArray) stages = run->stages;
    run->stages = g_ptr_array_new_with_free_func((GDestroyNotify)stage_free);
}

void
run_free(Run *run)
{
    run_close_stages(run);
    g_ptr_array_unref(run->stages);
    g_ptr_array_unref(run->findings);
    g_ptr_array_unref(run->notices);
    g_hash_table_unref(run->noticed);
    g_free(run);
}

void
run_notice(Run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = run->notices->len < MOST_NOTICES ? g_strdup_vprintf(format, arguments)
                                                  : g_strdup("further notices are left out");
    va_end(arguments);

    if (g_hash_table_contains(run->noticed, text)) {
        g_free(text);
        return;
    }
    g_hash_table_add(run->noticed, text);
    g_ptr_array_add(run->notices, text);
}

void
run_progress(const Run *run, const char *what, uint64_t done, uint64_t total)
{
    if (run->observer.progress != NULL)
        run->observer.progress(run->observer.context, what, done, total);
}

gboolean
run_check_stage(Run *run, guint number, int status, GError **error)
{
    Stage *stage = run->stages->pdata[number];
    if (!run->is_guest)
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
    for (guint i = first; i < run->stages->len; i++) {
        Stage *stage = run->stages->pdata[i];
        if (!stage->opened || stage->retired)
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
