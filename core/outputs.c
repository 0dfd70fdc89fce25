#include "core/outputs.h"

#include "core/error.h"
#include "lib/base/names.h"

static gboolean
is_stream(const char *path)
{
    return g_str_equal(path, "/dev/stdout") ||
           (g_file_test(path, G_FILE_TEST_EXISTS) &&
            !g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR));
}

static char *
path_for_part(const char *path, const char *part)
{
    /* These name a folder, and leave no name to add to. */
    if (g_str_has_suffix(path, "/") || g_str_has_suffix(path, "/.") ||
        g_str_has_suffix(path, "/.."))
        return g_build_filename(path, part, NULL);
    size_t stem = names_stem_length(path);
    return g_strdup_printf("%.*s-%s%s", (int)stem, path, part, path + stem);
}

void
outputs_separate(Stage *stage, const char *part)
{
    for (const TspOption *option = stage->plugin->options; option != NULL && option->name != NULL;
         option++) {
        TspValue *value = (TspValue *)tsp_value_get(&stage->options, option->name);
        const Node *given = node_get(stage->node, option->name);
        if (!(option->flags & TSP_OPTION_OUTPUT) || value->text == NULL || is_stream(value->text) ||
            (given != NULL && given->has_case_number))
            continue;
        g_autofree char *shared = (char *)value->text;
        value->text = path_for_part(shared, part);
    }
}

static void
add_paths(const Stage *stage, GPtrArray *read, GPtrArray *written)
{
    for (const TspOption *option = stage->plugin->options; option != NULL && option->name != NULL;
         option++) {
        const TspValue *value = tsp_value_get(&stage->options, option->name);
        const char *path = tsp_value_get(value, "path")->text;
        if (option->type == TSP_OPTION_SOURCE && path != NULL)
            g_ptr_array_add(read, (char *)path);
        if ((option->flags & TSP_OPTION_OUTPUT) && value->text != NULL)
            g_ptr_array_add(written, (char *)value->text);
    }
}

static gboolean
lies_within(const char *path, const char *folder)
{
    g_autofree char *real = realpath(path, NULL);
    while (real != NULL && *real != '\0' && !names_are_one_file(real, folder))
        *strrchr(real, '/') = '\0';
    return real != NULL && *real != '\0';
}

gboolean
outputs_spare_sources(const Run *run, const Stage *store, const char *source, GError **error)
{
    g_autoptr(GPtrArray) read = g_ptr_array_new(), written = g_ptr_array_new();
    if (source != NULL)
        g_ptr_array_add(read, (char *)source);
    for (guint i = 0; i < run->stages->len; i++)
        add_paths(run->stages->pdata[i], read, written);

    const char *folder = store != NULL ? tsp_value_get(&store->options, "path")->text : NULL;
    for (guint i = 0; i < read->len; i++) {
        const char *path = read->pdata[i];
        gboolean is_at_risk = folder != NULL && lies_within(path, folder);
        for (guint j = 0; j < written->len; j++)
            is_at_risk |= names_are_one_file(path, written->pdata[j]) &&
                          g_file_test(path, G_FILE_TEST_IS_REGULAR);
        if (is_at_risk)
            return fail(error, "%s is being read; give the output another name", path);
    }
    return TRUE;
}
