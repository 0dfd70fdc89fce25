#include "plugins/analysis/memory/rounds.h"

/* By the longest prefix that is also a suffix, as in Knuth, Morris and Pratt's search. */
static guint
shortest_period(const OuterOp *outer_ops, guint count)
{
    g_autofree guint *borders = g_new0(guint, count);
    for (guint i = 1, border = 0; i < count; i++) {
        while (border > 0 && outer_ops[i].name != outer_ops[border].name)
            border = borders[border - 1];
        borders[i] = border += outer_ops[i].name == outer_ops[border].name;
    }
    return count - borders[count - 1];
}

Rounds
rounds_find(const GArray *all)
{
    const OuterOp *outer_ops = (const OuterOp *)(void *)all->data;
    /* A program sets things up before its loop, and may do something else after it. */
    for (guint quarters = 1; quarters <= 2 && all->len > 0; quarters++) {
        guint first = all->len / 4 * quarters, end = all->len - all->len / 8;
        guint length = shortest_period(outer_ops + first, end - first);
        if (length > (end - first) / 2)
            continue;
        while (first > 0 && outer_ops[first - 1].name == outer_ops[first - 1 + length].name)
            first--;
        while (end < all->len && outer_ops[end].name == outer_ops[end - length].name)
            end++;
        return (Rounds){first, length, (end - first) / length};
    }
    return (Rounds){0};
}
