#include "core/outputs.h"

#include "plugins/common/names.h"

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
