#include "lib/ttnn/links.h"

#include <inttypes.h>

/* Newer reports list these in tables of their own. */
static Rows *
open_uses(Report *report, TableId newer, TableId older)
{
    g_autoptr(Rows) listed = rows_new(report, newer, NULL);
    return rows_keyed(report, rows_next(listed) ? newer : older, NULL, USE_TENSOR);
}

void
links_init(Links *links, Report *report)
{
    links->producers = open_uses(report, TABLE_PRODUCERS, TABLE_OUTPUTS);
    links->consumers = open_uses(report, TABLE_CONSUMERS, TABLE_INPUTS);
    links->placements = rows_new(report, TABLE_PLACEMENTS, NULL);
    links->found = g_array_new(FALSE, FALSE, sizeof(int64_t));
}

void
links_clear(Links *links)
{
    g_clear_pointer(&links->producers, rows_free);
    g_clear_pointer(&links->consumers, rows_free);
    g_clear_pointer(&links->placements, rows_free);
    g_clear_pointer(&links->found, g_array_unref);
}

static int
compare_ids(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

const GArray *
links_operations(Links *links, Rows *uses, int64_t tensor)
{
    GArray *found = g_array_set_size(links->found, 0);
    for (rows_seek(uses, tensor); rows_next(uses);) {
        int64_t id = rows_integer(uses, COLUMN_ID);
        if (!rows_is_null(uses, COLUMN_ID))
            g_array_append_val(found, id);
    }
    g_array_sort(found, compare_ids);
    int64_t *ids = (int64_t *)(void *)found->data;
    guint distinct = 0;
    for (guint i = 0; i < found->len; i++) {
        if (distinct == 0 || ids[distinct - 1] != ids[i])
            ids[distinct++] = ids[i];
    }
    return g_array_set_size(found, distinct);
}

void
links_warn_of_unknown(Report *report, const Rows *uses)
{
    report_warn(report, "operation %" PRId64 " names the unknown tensor %s, which is left out",
                rows_integer(uses, COLUMN_ID), rows_text(uses, USE_TENSOR) ?: "NULL");
}
