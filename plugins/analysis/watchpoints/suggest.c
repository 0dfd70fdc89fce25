#include "plugins/analysis/watchpoints/suggest.h"

#include "lib/base/format.h"
#include "lib/base/names.h"

enum {
    MOST_SUGGESTED = 3,
    LONGEST_COMPARED = 512 /* Of a longer name or glob, the end counts. */
};

typedef struct {
    const char *name;
    guint edits;
} Suggestion;

static const char *
ending(const char *text)
{
    size_t length = strlen(text);
    return text + (length > LONGEST_COMPARED ? length - LONGEST_COMPARED : 0);
}

/* The fewest edits after which the glob would match some part of the name, case aside. */
static guint
edit_distance(const char *glob, const char *name)
{
    size_t length = strlen(name);
    guint cost[LONGEST_COMPARED + 1] = {0}; /* Of the glob so far, ending before each character. */
    for (; *glob != '\0'; glob++) {
        guint diagonal = cost[0];
        cost[0] += *glob != '*';
        for (size_t at = 1; at <= length; at++) {
            gboolean differs =
                *glob != '?' && g_ascii_tolower(*glob) != g_ascii_tolower(name[at - 1]);
            guint above = cost[at], gap = MIN(above, cost[at - 1]);
            cost[at] = *glob == '*' ? gap : MIN(diagonal + differs, gap + 1);
            diagonal = above;
        }
    }
    guint least = cost[0];
    for (size_t at = 1; at <= length; at++)
        least = MIN(least, cost[at]);
    return least;
}

static int
compare_suggestions(const void *a, const void *b)
{
    const Suggestion *left = a, *right = b;
    if (left->edits != right->edits)
        return left->edits < right->edits ? -1 : 1;
    int longer = (int)(strlen(left->name) - strlen(right->name));
    return longer != 0 ? longer : names_compare_natural(left->name, right->name);
}

char *
suggest_names(const char *glob, GHashTable *names)
{
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Suggestion));
    GHashTableIter each;
    g_hash_table_iter_init(&each, names);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        Suggestion candidate = {name, edit_distance(ending(glob), ending(name))};
        g_array_append_val(candidates, candidate);
    }
    if (candidates->len == 0)
        return g_strdup("");
    g_array_sort(candidates, compare_suggestions);

    guint least = g_array_index(candidates, Suggestion, 0).edits;
    gboolean is_near = least <= (strlen(glob) + 1) / 3;
    GString *hint = g_string_new(least == 0 ? "; it must match a whole name, in its case, such as:"
                                 : is_near  ? "; the nearest are:"
                                            : "; the names include:");
    for (guint i = 0; i < MIN(candidates->len, MOST_SUGGESTED); i++) {
        const Suggestion *candidate = &g_array_index(candidates, Suggestion, i);
        if (is_near && candidate->edits > least + (least > 0))
            break;
        g_autofree char *name = format_printable(candidate->name);
        g_string_append_printf(hint, "\n  %s", name);
    }
    return g_string_free(hint, FALSE);
}
