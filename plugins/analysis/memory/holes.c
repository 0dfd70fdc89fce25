#include "plugins/analysis/memory/holes.h"

/* Buffers further apart than this are from separate mappings. */
#define WIDEST_HOLE (UINT64_C(4) << 30)

struct Holes {
    GTree *buffers; /* From each address to that buffer's end. */
    GTree *sizes;   /* From the size of a hole to how many have it. */
    Gaps gaps;
};

static int
compare_keys(const void *a, const void *b)
{
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) -
           (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

Holes *
holes_new(void)
{
    return g_memdup2(&(Holes){g_tree_new(compare_keys), g_tree_new(compare_keys)}, sizeof(Holes));
}

void
holes_free(Holes *holes)
{
    g_tree_unref(holes->buffers);
    g_tree_unref(holes->sizes);
    g_free(holes);
}

static uint64_t
start_of(GTreeNode *buffer)
{
    return GPOINTER_TO_SIZE(g_tree_node_key(buffer));
}

static uint64_t
end_of(GTreeNode *buffer)
{
    return GPOINTER_TO_SIZE(g_tree_node_value(buffer));
}

/* `change` is 1 or -1. */
static void
count_hole(Holes *holes, GTreeNode *below, GTreeNode *above, int64_t change)
{
    uint64_t size = below != NULL && above != NULL ? start_of(above) - end_of(below) : 0;
    if (size == 0 || size > WIDEST_HOLE)
        return;
    holes->gaps.count += change;
    holes->gaps.bytes += change * size;
    gsize count = GPOINTER_TO_SIZE(g_tree_lookup(holes->sizes, GSIZE_TO_POINTER(size))) + change;
    if (count > 0)
        g_tree_insert(holes->sizes, GSIZE_TO_POINTER(size), GSIZE_TO_POINTER(count));
    else
        g_tree_remove(holes->sizes, GSIZE_TO_POINTER(size));
}

static void
split_hole(Holes *holes, GTreeNode *buffer, int64_t change)
{
    GTreeNode *below = g_tree_node_previous(buffer), *above = g_tree_node_next(buffer);
    count_hole(holes, below, above, -change);
    count_hole(holes, below, buffer, change);
    count_hole(holes, buffer, above, change);
}

gboolean
holes_occupy(Holes *holes, uint64_t address, uint64_t bytes)
{
    uint64_t end = address + bytes;
    if (end < address || g_tree_lookup_node(holes->buffers, GSIZE_TO_POINTER(address)) != NULL)
        return FALSE;
    GTreeNode *buffer =
        g_tree_insert_node(holes->buffers, GSIZE_TO_POINTER(address), GSIZE_TO_POINTER(end));
    GTreeNode *below = g_tree_node_previous(buffer), *above = g_tree_node_next(buffer);
    if ((below != NULL && end_of(below) > address) || (above != NULL && start_of(above) < end))
        return FALSE;
    split_hole(holes, buffer, 1);
    return TRUE;
}

void
holes_vacate(Holes *holes, uint64_t address)
{
    split_hole(holes, g_tree_lookup_node(holes->buffers, GSIZE_TO_POINTER(address)), -1);
    g_tree_remove(holes->buffers, GSIZE_TO_POINTER(address));
}

Gaps
holes_measure(const Holes *holes)
{
    Gaps gaps = holes->gaps;
    gaps.largest = gaps.count > 0 ? start_of(g_tree_node_last(holes->sizes)) : 0;
    return gaps;
}
