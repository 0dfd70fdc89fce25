#include "lib/files/sparse-log.h"

enum {
    WIDEST_LOG = 512, /* The work grows with the square of the width. */
    FEWEST_BEATS = 3
};

static gboolean
has_number(const Cells *cells, const GPtrArray *rows, guint row, guint column)
{
    return cells_at(cells, rows->pdata[row], column)->kind >= CELL_INTEGER;
}

/* It has a number in every Nth row, from the start to the end. */
static gboolean
is_periodic(const Cells *cells, const GPtrArray *rows, guint column)
{
    guint count = 0, first = 0, last = 0, period = 0;
    for (guint i = 0; i < rows->len; i++) {
        if (!has_number(cells, rows, i, column))
            continue;
        if (count > 1 && i - last != period)
            return FALSE;
        first = count++ == 0 ? i : first;
        period = i - last;
        last = i;
    }
    return count >= FEWEST_BEATS && period > 1 && first <= period && rows->len - last <= period;
}

static gboolean
share_a_row(const Cells *cells, const GPtrArray *rows, guint one, guint other)
{
    for (guint i = 0; i < rows->len; i++) {
        if (has_number(cells, rows, i, one) && has_number(cells, rows, i, other))
            return TRUE;
    }
    return FALSE;
}

const CellRow *
sparse_log_find_possible_nan(const Cells *cells, const GPtrArray *rows, guint column)
{
    if (is_periodic(cells, rows, column))
        return NULL;
    /* Training and validation have rows of their own, each with metrics that the other lacks. */
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint at = 0; cells->header.count <= WIDEST_LOG && at < cells->header.count; at++) {
        if (!share_a_row(cells, rows, column, at))
            g_array_append_val(others, at);
    }
    for (guint i = 0; i < rows->len; i++) {
        gboolean is_plain = has_number(cells, rows, i, column);
        for (guint at = 0; !is_plain && at < others->len; at++)
            is_plain = has_number(cells, rows, i, g_array_index(others, guint, at));
        if (!is_plain)
            return rows->pdata[i];
    }
    return NULL;
}
