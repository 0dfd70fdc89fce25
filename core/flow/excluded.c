#include "core/flow/excluded.h"

#include "lib/base/names.h"

gboolean
excluded_as_file(const TspValue *select, const char *path, const char *relative)
{
    const TspValue *ignored = tsp_value_get(select, "ignore");
    const char *extension = path + names_stem_length(path);
    for (size_t i = 0; *extension != '\0' && i < ignored->count; i++) {
        const char *glob = ignored->items[i].text;
        if (g_str_has_suffix(glob, extension) &&
            (g_str_equal(glob, path) || g_pattern_match_simple(glob, relative)))
            return TRUE;
    }
    return FALSE;
}

/* Whether `glob` may match a name that starts with `start`. It errs towards yes. */
static gboolean
may_match_below(const char *glob, const char *start)
{
    size_t literal = strcspn(glob, "*?"), length = strlen(start);
    return strncmp(glob, start, glob[literal] != '\0' ? MIN(literal, length) : length) == 0;
}

gboolean
excluded_with_contents(const TspValue *select, const char *path, const char *relative)
{
    g_autofree char *name = g_strndup(relative, names_stem_length(relative));
    g_autofree char *container = names_without_shard(name);
    g_autofree char *below = g_strconcat(container, "/", NULL);
    const TspValue *ignored = tsp_value_get(select, "ignore"), *ops = tsp_value_get(select, "ops");
    for (size_t i = 0; i < ignored->count; i++) {
        const char *glob = ignored->items[i].text;
        if (g_str_equal(glob, path) || g_pattern_match_simple(glob, relative) ||
            g_pattern_match_simple(glob, name) || g_pattern_match_simple(glob, below))
            return TRUE;
    }

    /* "x.npy.gz" holds "x", so only what comes before any dot is sure to be in a name. */
    char *base = strrchr(container, '/') ?: container;
    base[strcspn(base, ".")] = '\0';
    g_autofree char *start = names_without_shard(container);
    for (size_t i = 0; i < ops->count; i++) {
        if (may_match_below(ops->items[i].text, start))
            return FALSE;
    }
    return ops->count > 0;
}
