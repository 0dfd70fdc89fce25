#include "core/program/recipe.h"

#include "core/flow/stage.h"
#include "core/value.h"
#include "lib/kernels/sources.h"
#include "lib/npy/npy.h"
#include "lib/numerics/numerics.h"

enum {
    LARGEST_EXPECTED = 256 << 20
};

struct Recipes {
    const Harness *harness;
    GHashTable *sources; /* The artifact's name, by file and options. */
    GHashTable *emitted;
};

Recipes *
recipes_new(const Harness *harness)
{
    Recipes recipes = {harness, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&recipes, sizeof recipes);
}

void
recipes_free(Recipes *recipes)
{
    g_hash_table_unref(recipes->sources);
    g_hash_table_unref(recipes->emitted);
    g_free(recipes);
}

static TspValue
as_written(const Node *node)
{
    if (node == NULL || node_is_null(node))
        return (TspValue){0};
    if (node->kind == NODE_SCALAR)
        return value_copy(&(TspValue)TSP_TEXT(NULL, node->text));
    TspValue all = {.type = node->kind == NODE_MAP ? TSP_VALUE_MAP : TSP_VALUE_LIST};
    for (guint i = 0; i < node_count(node); i++)
        value_adopt(&all, node->kind == NODE_MAP ? node_key(node, i)->text : NULL,
                    as_written(node_item(node, i)));
    return all;
}

typedef struct {
    Flow *flow;
    GError **error;
} ArtifactSink;

static int
send_artifact(void *context, const TspArtifact *artifact)
{
    const ArtifactSink *sending = context;
    return !flow_emit(sending->flow, &(TspEvent){TSP_EVENT_ARTIFACT, .artifact = artifact},
                      sending->error);
}

/* Returns the artifact's name, or NULL on failure. */
static const char *
emit_sources(Recipes *recipes, const TspLaunch *launch, GError **error)
{
    g_autofree char *key = g_strconcat(launch->file, "\n", launch->options, NULL);
    char *name = g_hash_table_lookup(recipes->sources, key);
    g_autofree char *text = NULL;
    gsize size = 0;
    if (name != NULL || !g_file_get_contents(launch->file, &text, &size, error))
        return name;
    g_autoptr(Sources) sources = sources_collect(text, size, launch->file, launch->options,
                                                 recipes->harness->program->node->origin.folder);
    name = sources_name(sources);
    g_hash_table_insert(recipes->sources, g_steal_pointer(&key), name);
    return !g_hash_table_add(recipes->emitted, g_strdup(name)) ||
                   sources_emit(sources, name, send_artifact,
                                &(ArtifactSink){recipes->harness->flow, error}) == 0
               ? name
               : NULL;
}

/* Adds the dtype of each `expect` that judges this launch. */
static gboolean
emit_expected(const Harness *harness, const ProgramLaunch *launch, TspValue *dtypes, GError **error)
{
    for (guint i = 0; i < harness->goldens->len; i++) {
        const Golden *golden = harness->goldens->pdata[i];
        if (golden == NULL || golden->last_writer != launch)
            continue;
        const ProgramTensor *tensor = &golden->tensor;
        value_add(dtypes, (TspValue)TSP_TEXT(tensor->name, dtype_info(tensor->view.dtype)->name));
        if (tensor->bytes > LARGEST_EXPECTED)
            continue;
        g_autoptr(GString) file = npy_make_header(&tensor->view);
        g_string_append_len(file, g_bytes_get_data(golden->values, NULL), (gssize)tensor->bytes);
        if (send_artifact(&(ArtifactSink){harness->flow, error},
                          &(TspArtifact){tensor->name, ARTIFACT_EXPECTED, file->str, file->len}))
            return FALSE;
    }
    return TRUE;
}

static gboolean
add_kernel(Recipes *recipes, const TspLaunch *launch, const Backend *backend, const char *key,
           TspValue *recipe, GError **error)
{
    const char *source = emit_sources(recipes, launch, error);
    g_auto(TspValue) chosen = as_written(backend->node);
    TspValue items[] = {chosen, launch->settings, TSP_TEXT("source", source),
                        TSP_TEXT("entry", launch->entry), TSP_TEXT("options", launch->options)};
    items[0].key = "backend";
    items[1].key = "settings";
    value_add(recipe, (TspValue)TSP_MAP(key, items, G_N_ELEMENTS(items)));
    return source != NULL;
}

/* Of the outputs, which a launch that crashes never emits. */
static TspValue
shapes_of(const ProgramLaunch *launch)
{
    TspValue shapes = {.type = TSP_VALUE_MAP};
    for (guint i = 0; i < launch->slots->len; i++) {
        const ProgramTensor *tensor = launch_slot(launch, i)->tensor;
        TspValue sizes[TSP_MAX_DIMS];
        for (int32_t dim = 0; dim < tensor->view.ndim; dim++)
            sizes[dim] = (TspValue)TSP_INT(NULL, tensor->shape[dim]);
        if (!launch_slot(launch, i)->reads)
            value_add(&shapes, (TspValue)TSP_LIST(tensor->name, sizes, tensor->view.ndim));
    }
    return shapes;
}

gboolean
recipes_emit(Recipes *recipes, const ProgramLaunch *launch, const TspOp *op, GError **error)
{
    const Harness *harness = recipes->harness;
    const Program *program = harness->program;
    const Run *run = harness->flow->run;
    if (!(run->wanted & TSP_WANT_RECIPES))
        return TRUE;
    g_auto(TspValue) recipe = {.type = TSP_VALUE_MAP};
    for (BackendRole side = 0; side < SIDE_COUNT && harness->workers[side] != NULL; side++) {
        if (!add_kernel(recipes, &launch->sides[side], &program->sides[side],
                        side == SIDE_DEVICE ? "device" : "reference", &recipe, error))
            return FALSE;
    }
    static const char *const limits[] = {"timeout", "repeat"};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        value_adopt(
            &recipe, limits[i],
            as_written(node_get(launch->node, limits[i]) ?: node_get(program->node, limits[i])));
    value_adopt(&recipe, "checks", as_written(node_get(program->node, "checks")));
    value_adopt(&recipe, "shapes", shapes_of(launch));

    TspValue analyses = {.type = TSP_VALUE_MAP}, expected = {.type = TSP_VALUE_MAP};
    for (guint i = 0; i < run->stages->len; i++) {
        const Stage *stage = run->stages->pdata[i];
        if (stage->node != NULL && node_count(stage->node) > 1)
            value_adopt(&analyses, stage->plugin->name, as_written(stage->node));
    }
    gboolean sent =
        op->step + 1 != program->steps || emit_expected(harness, launch, &expected, error);
    value_adopt(&recipe, "analyses", analyses);
    value_adopt(&recipe, "expect", expected);
    TspMeasurement measurement = {MEASUREMENT_RECIPE, "program", .values = recipe};
    return sent &&
           flow_emit(harness->flow,
                     &(TspEvent){TSP_EVENT_MEASUREMENT, op, .measurement = &measurement}, error);
}
