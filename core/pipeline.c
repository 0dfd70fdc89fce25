/* Loads a pipeline, and takes it from its first event to its verdict. */
#include "core/config/document.h"
#include "core/config/options.h"
#include "core/config/override.h"
#include "core/config/scalar.h"
#include "core/error.h"
#include "core/flow/findings.h"
#include "core/flow/source.h"
#include "core/flow/stage.h"
#include "core/loader.h"
#include "core/paths.h"
#include "core/program/runner.h"
#include "core/value.h"

struct TspPipeline {
    Node *root;
};

typedef struct {
    TspResult public;
    GPtrArray *findings;
    GPtrArray *notices;
} Result;

const char *
tsp_version(void)
{
    return PACKAGE_VERSION;
}

static TspPipeline *
pipeline_new(Node *root, GError *error)
{
    if (root == NULL) {
        error_publish(error);
        return NULL;
    }
    TspPipeline *pipeline = g_new(TspPipeline, 1);
    pipeline->root = root;
    return pipeline;
}

static Node *
read_shipped(const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.yaml", paths_get()->pipelines, name);
    return document_read_file(path, NULL, error);
}

TspPipeline *
tsp_pipeline_from_file(const char *path)
{
    GError *error = NULL;
    Node *root = document_read_file(path, path, &error);
    return pipeline_new(root, error);
}

TspPipeline *
tsp_pipeline_from_text(const char *yaml)
{
    GError *error = NULL;
    g_auto(Origin) origin = origin_new("pipeline", ".");
    Node *root = document_read_text(yaml, strlen(yaml), &origin, TRUE, &error);
    return pipeline_new(root, error);
}

TspPipeline *
tsp_pipeline_shipped(const char *name)
{
    GError *error = NULL;
    Node *root = read_shipped(name, &error);
    return pipeline_new(root, error);
}

void
tsp_pipeline_free(TspPipeline *pipeline)
{
    if (pipeline != NULL)
        node_unref(pipeline->root);
    g_free(pipeline);
}

/* Takes over `value`, or the `error` that stands for it. */
static int
set_node(TspPipeline *pipeline, const char *key, Node *value, GError *error)
{
    g_autoptr(Node) owned = value;
    Node *root = value != NULL ? override_apply(pipeline->root, key, value, &error) : NULL;
    if (root == NULL) {
        error_publish(error);
        return -1;
    }
    node_unref(pipeline->root);
    pipeline->root = root;
    return 0;
}

static Origin
setting_origin(const char *key, const char *label, const char *folder)
{
    return origin_new(label == NULL ? key : *label != '\0' ? label : NULL, folder);
}

int
tsp_pipeline_set(TspPipeline *pipeline, const char *key, const char *yaml, const char *label)
{
    GError *error = NULL;
    g_auto(Origin) origin = setting_origin(key, label, pipeline->root->origin.folder);
    Node *value = document_read_text(yaml, strlen(yaml), &origin, FALSE, &error);
    return set_node(pipeline, key, value, error);
}

int
tsp_pipeline_set_text(TspPipeline *pipeline, const char *key, const char *text, const char *label)
{
    g_auto(Origin) origin = setting_origin(key, label, ".");
    return set_node(pipeline, key, node_new_text(text, &origin), NULL);
}

static gboolean
add_analysis(Run *run, const Node *node, GError **error)
{
    const char *name = NULL;
    const Node *head =
        node->kind == NODE_MAP ? node_require(node, "plugin", "an analysis", error) : node;
    if (head == NULL || !scalar_text(head, "plugin", &name, error))
        return FALSE;
    const Plugin *plugin = plugin_load(TSP_KIND_ANALYSIS, name, error);
    if (plugin == NULL)
        return node_blame(head, error);

    Stage *stage = stage_new(&plugin->table, run, NULL, node, (TspValue){0});
    return options_read_strict(plugin->table.options, node, "plugin", name, &stage->options, error);
}

static gboolean
add_analyses(Run *run, const Node *list, GError **error)
{
    if (!node_expect(list, NODE_LIST, "analyses", error))
        return FALSE;
    for (guint i = 0; i < node_count(list); i++) {
        if (!add_analysis(run, node_item(list, i), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
open_stages(Run *run, GError **error)
{
    for (guint i = 0; i < run->stages->len; i++) {
        if (!stage_open(run->stages->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

/* Also after `error` was set, so that what the stages have found so far still comes out. */
static void
finish_stages(Run *run, GError **error)
{
    for (guint i = 0; i < run->stages->len; i++) {
        Stage *stage = run->stages->pdata[i];
        if (stage->plugin->finish != NULL)
            stage_check(stage, stage->plugin->finish(&stage->host, stage->state),
                        *error == NULL ? error : NULL);
    }
}

static gboolean
check_outline(const Node *root, GError **error)
{
    if (node_is_null(root))
        return node_fail(root, error, "the pipeline is empty; it needs 'source' or 'program'");
    if (!node_allow_keys(root, "source|program|analyses", "a pipeline", error))
        return FALSE;
    if (node_get(root, "source") == NULL && node_get(root, "program") == NULL)
        return node_fail(root, error, "a pipeline needs 'source' or 'program'");
    if (node_get(root, "source") != NULL && node_get(root, "program") != NULL)
        return node_fail(node_get(root, "program"), error,
                         "a pipeline has either 'source' or 'program', not both");
    return TRUE;
}

/* `defaults` and `own_stage` belong to the caller, because the stages point into them. */
static void
execute(Run *run, const Node *root, Node **defaults, const TspPlugin *own_stage, GError **error)
{
    if (!check_outline(root, error))
        return;
    g_autoptr(Flow) flow = flow_new(run, NULL, NULL);
    g_autoptr(Program) program = NULL;
    g_autoptr(Source) source = NULL;
    if (node_get(root, "program") != NULL)
        program = program_read(node_get(root, "program"), error);
    else
        source = source_open(node_get(root, "source"), flow, error);
    if (*error != NULL)
        return;

    gboolean has_reference = program != NULL && program->sides[SIDE_REFERENCE].plugin != NULL;
    run->offered =
        (program != NULL ? TSP_WANT_ARTIFACTS : 0) | (has_reference ? TSP_WANT_REFERENCE : 0);
    const Node *analyses = node_get(root, "analyses");
    if (analyses == NULL) {
        *defaults =
            read_shipped(has_reference ? "defaults/with-reference" : "defaults/alone", error);
        analyses = node_get(*defaults, "analyses");
    }
    if (*error != NULL || (analyses != NULL && !add_analyses(run, analyses, error)))
        return;
    if (own_stage->event != NULL)
        stage_new(own_stage, run, NULL, NULL, (TspValue){0})->state = run->observer.context;
    if (source != NULL && run->stages->len == 0) {
        node_fail(analyses, error, "there are no analyses, so nothing would be checked");
        return;
    }
    if (!open_stages(run, error))
        return;

    if (program != NULL)
        program_run(program, flow, error);
    while (source != NULL && source_next(source, error) > 0)
        continue;
    finish_stages(run, error);
}

static void
refuse_empty_pass(const Run *run, const Node *root, GError **error)
{
    const Node *source = node_get(root, "source");
    const char *subject = source != NULL ? node_head(source, "path")->text : "the program";
    if (run->unchecked > 0)
        fail(error, "nothing was checked: every tensor of %s was skipped or unreadable", subject);
    else
        fail(error, "nothing was checked: %s has no tensors%s", subject,
             run->position > 0 && source != NULL ? " among the ops and steps selected" : "");
}

TspResult *
tsp_pipeline_run(const TspPipeline *pipeline, const TspObserver *observer)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Node) defaults = NULL;
    TspPlugin own_stage = {.kind = TSP_KIND_ANALYSIS, .name = "observer"};
    g_autoptr(Run) run = run_new(observer);
    own_stage.event = run->observer.event;
    execute(run, pipeline->root, &defaults, &own_stage, &error);
    run_close_stages(run);

    TspVerdict verdict = findings_conclude(run->findings);
    if (error == NULL && verdict != TSP_VERDICT_FAILED && run->checked == 0)
        refuse_empty_pass(run, pipeline->root, &error);
    if (error != NULL && verdict == TSP_VERDICT_CLEAN)
        verdict = TSP_VERDICT_INCOMPLETE;

    Result *result = g_new(Result, 1);
    result->findings = g_ptr_array_ref(run->findings);
    result->notices = g_ptr_array_ref(run->notices);
    result->public = (TspResult){
        .verdict = verdict,
        .error = error != NULL ? g_strdup(error->message) : NULL,
        .unavailable = error != NULL && error->code == ERROR_UNAVAILABLE,
        .checked = run->checked,
        .unchecked = run->unchecked,
        .findings = (const TspFinding *const *)run->findings->pdata,
        .finding_count = run->findings->len,
        .notices = (const char *const *)run->notices->pdata,
        .notice_count = run->notices->len,
    };
    return &result->public;
}

void
tsp_result_free(TspResult *result)
{
    Result *self = (Result *)result;
    if (self == NULL)
        return;
    g_free((char *)result->error);
    g_ptr_array_unref(self->findings);
    g_ptr_array_unref(self->notices);
    g_free(self);
}
