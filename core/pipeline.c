/* Loads and changes a pipeline. */
#include "core/pipeline.h"

#include "core/config/document.h"
#include "core/config/override.h"
#include "core/error.h"
#include "core/paths.h"
#include "lib/base/names.h"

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

Node *
pipeline_read_shipped(const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.yaml", paths_get()->pipelines, name);
    return document_read_file(path, NULL, error);
}

GPtrArray *
pipeline_shipped_names(const char *below)
{
    g_autofree char *path = g_build_filename(paths_get()->pipelines, below, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        if (g_str_has_suffix(name, ".yaml"))
            g_ptr_array_add(names, g_strndup(name, names_stem_length(name)));
    }
    return names;
}

Node *
pipeline_default_analyses(gboolean has_reference, GError **error)
{
    g_autoptr(Node) root =
        pipeline_read_shipped(has_reference ? "defaults/with-reference" : "defaults/alone", error);
    const Node *list = root != NULL ? node_require(root, "analyses", "the defaults", error) : NULL;
    return list != NULL ? node_ref(list) : NULL;
}

static Node *
analyses_of(const Node *root, GError **error)
{
    if (node_get(root, "analyses") != NULL)
        return node_ref(node_get(root, "analyses"));
    const Node *program = node_get(root, "program"), *tensors = node_get(program, "tensors");
    gboolean has_reference = node_get(program, "reference") != NULL;
    for (guint i = 0; tensors != NULL && tensors->kind == NODE_MAP && i < node_count(tensors); i++)
        has_reference |= node_get(node_item(tensors, i), "expect") != NULL;
    return pipeline_default_analyses(has_reference, error);
}

gboolean
pipeline_has_analysis(const TspPipeline *pipeline, const char *plugin)
{
    g_autoptr(Node) list = analyses_of(pipeline->root, NULL);
    for (guint i = 0; list != NULL && list->kind == NODE_LIST && i < node_count(list); i++) {
        const Node *name = node_head(node_item(list, i), "plugin");
        if (name != NULL && g_strcmp0(name->text, plugin) == 0)
            return TRUE;
    }
    return FALSE;
}

static void
suggest_shipped(const char *name, GError *error)
{
    g_autoptr(GPtrArray) names = pipeline_shipped_names("");
    const char *nearest = names_nearest(name, names);
    g_autofree char *message = nearest != NULL ? error->message : NULL;
    if (nearest != NULL)
        error->message = g_strdup_printf("%s; did you mean '%s'?", message, nearest);
}

TspPipeline *
tsp_pipeline_from_file(const char *path)
{
    GError *error = NULL;
    gboolean is_name = strpbrk(path, "./") == NULL && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
    Node *root = is_name ? pipeline_read_shipped(path, NULL) : NULL;
    root = root ?: document_read_file(path, path, &error);
    if (root == NULL && is_name)
        suggest_shipped(path, error);
    /* It was most likely cut short, and the default analyses would pass for its own. */
    if (root != NULL && node_is_null(root)) {
        node_fail(root, &error, "the pipeline is empty");
        g_clear_pointer(&root, node_unref);
    }
    return pipeline_new(root, error);
}

TspPipeline *
tsp_pipeline_from_text(const char *yaml)
{
    GError *error = NULL;
    g_auto(NodeOrigin) origin = origin_new("pipeline", ".");
    Node *root = document_read_text(yaml, strlen(yaml), &origin, TRUE, &error);
    return pipeline_new(root, error);
}

TspPipeline *
tsp_pipeline_shipped(const char *name)
{
    GError *error = NULL;
    Node *root = pipeline_read_shipped(name, &error);
    return pipeline_new(root, error);
}

void
tsp_pipeline_free(TspPipeline *pipeline)
{
    if (pipeline != NULL)
        node_unref(pipeline->root);
    g_free(pipeline);
}

/* An analysis that `key` names may be a default one. A number starts a list of one's own. */
static Node *
root_for_key(const Node *root, const char *key, GError **error)
{
    if (!g_str_has_prefix(key, "analyses.") || g_ascii_isdigit(key[strlen("analyses.")]))
        return node_ref(root);
    g_autoptr(Node) list = analyses_of(root, error);
    return list != NULL ? override_apply(root, "analyses", list, error) : NULL;
}

/* Takes over `value`, or the `error` that stands for it. */
static int
set_node(TspPipeline *pipeline, const char *key, Node *value, GError *error)
{
    g_autoptr(Node) owned = value;
    g_autoptr(Node) old = value != NULL ? root_for_key(pipeline->root, key, &error) : NULL;
    Node *root = old != NULL ? override_apply(old, key, value, &error) : NULL;
    if (root == NULL) {
        error_publish(error);
        return -1;
    }
    node_unref(pipeline->root);
    pipeline->root = root;
    return 0;
}

static NodeOrigin
setting_origin(const char *key, const char *label, const char *folder)
{
    return origin_new(label == NULL ? key : *label != '\0' ? label : NULL, folder);
}

int
tsp_pipeline_set(TspPipeline *pipeline, const char *key, const char *yaml, const char *label)
{
    GError *error = NULL;
    g_auto(NodeOrigin) origin = setting_origin(key, label, pipeline->root->origin.folder);
    Node *value = document_read_text(yaml, strlen(yaml), &origin, FALSE, &error);
    return set_node(pipeline, key, value, error);
}

int
tsp_pipeline_set_text(TspPipeline *pipeline, const char *key, const char *text, const char *label)
{
    g_auto(NodeOrigin) origin = setting_origin(key, label, ".");
    return set_node(pipeline, key, node_new_text(text, &origin), NULL);
}

int
tsp_pipeline_set_file(TspPipeline *pipeline, const char *key, const char *path)
{
    GError *error = NULL;
    Node *value = document_read_file(path, path, &error);
    return set_node(pipeline, key, value, error);
}
