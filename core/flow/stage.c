#include "core/flow/stage.h"

#include "core/flow/findings.h"
#include "core/value.h"
#include "lib/base/gap.h"

Stage *
stage_new(const TspPlugin *plugin, Run *run, struct Flow *flow, const Node *node, TspValue options)
{
    Stage *stage = g_new(Stage, 1);
    *stage = (Stage){.host = *run->host,
                     .plugin = plugin,
                     .run = run,
                     .flow = flow,
                     .node = node,
                     .options = options,
                     .state = g_malloc0(plugin->state_size)};
    if (flow == NULL) {
        g_ptr_array_add(run->stages, stage);
        stage->successor = run->stages->len;
    }
    return stage;
}

/* close() returns nothing, but one that could not write its last file must not leave a pass. */
static void
close_stage(Stage *stage)
{
    g_clear_error(&stage->error);
    stage->plugin->close(&stage->host, stage->state);
    if (stage->error == NULL)
        return;
    g_autofree char *message =
        g_strdup_printf("%s failed in close(): %s", stage->plugin->name, stage->error->message);
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = GAP_DETAILS("analysis")};
    findings_add(stage->run->findings, "core", &finding, stage->run->position, NULL);
}

void
stage_free(Stage *stage)
{
    if (stage->opened && stage->plugin->close != NULL)
        close_stage(stage);
    if (stage->plugin->state_size > 0)
        g_free(stage->state);
    g_clear_error(&stage->error);
    value_clear(&stage->options);
    g_free(stage);
}

void
stages_close(Run *run)
{
    /* A stage that is closing may still call its host, so it must find no other half gone. */
    g_autoptr(GPtrArray) stages = run->stages;
    run->stages = g_ptr_array_new();
    g_ptr_array_set_free_func(stages, (GDestroyNotify)stage_free);
}

gboolean
stage_open(Stage *stage, GError **error)
{
    stage->opened = stage->is_opening = TRUE;
    int status = stage->plugin->open != NULL ? stage->plugin->open(&stage->host, stage->state) : 0;
    stage->is_opening = FALSE;
    return stage_check(stage, status, error);
}

/* The first reason is the precise one; callers on the way up only repeat it. */
int
stage_keep_error(Stage *stage, GError *error, gboolean relayed)
{
    if (stage->error != NULL) {
        g_error_free(error);
        return -1;
    }
    stage->error = error;
    stage->relayed = relayed;
    return -1;
}

gboolean
stage_check(Stage *stage, int status, GError **error)
{
    /* A plugin that called fail() has failed, whatever it returned. */
    if (status >= 0 && stage->error == NULL)
        return TRUE;
    if (stage->error == NULL)
        stage->host.fail(&stage->host, "the plugin failed, and gave no reason");

    if (!stage->relayed && stage->flow == NULL) {
        if (stage->node != NULL && stage->node->origin.label != NULL)
            g_prefix_error(&stage->error, "%s: ", stage->plugin->name);
        node_blame(stage->node, &stage->error);
    }
    g_propagate_error(error, g_steal_pointer(&stage->error));
    return FALSE;
}
