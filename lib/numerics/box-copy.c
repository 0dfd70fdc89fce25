/* Copies a box in memory, in an order that keeps cache misses low on both sides. */
#include "box.h"

#include <stdlib.h>

/* Rows of a transposition that are written together. More would evict each other from the cache. */
enum {
    BAND = 8
};

static inline __attribute__((always_inline)) void
copy_elements(int64_t size, Axis rows, Axis columns, const char *from, char *to)
{
    int64_t row = 0;
    if (rows.from != 0 && llabs(rows.from) < llabs(columns.from)) {
        for (; row + BAND <= rows.extent; row += BAND) {
            for (int64_t column = 0; column < columns.extent; column++) {
                const char *source = from + row * rows.from + column * columns.from;
                char *target = to + row * rows.to + column * columns.to;
#pragma GCC unroll 8
                for (int64_t i = 0; i < BAND; i++)
                    memcpy(target + i * rows.to, source + i * rows.from, size);
            }
        }
    }
    for (; row < rows.extent; row++) {
#pragma GCC unroll 4
        for (int64_t column = 0; column < columns.extent; column++)
            memcpy(to + row * rows.to + column * columns.to,
                   from + row * rows.from + column * columns.from, size);
    }
}

static void
copy_plane(int64_t size, Axis rows, Axis columns, const char *from, char *to)
{
    if (columns.from == size && columns.to == size && columns.extent >= 8) {
        for (int64_t row = 0; row < rows.extent; row++)
            memcpy(to + row * rows.to, from + row * rows.from, columns.extent * size);
        return;
    }
    /* Few enough columns at a time that the next band finds their lines still cached. */
    enum {
        COLUMNS = 128
    };
    for (int64_t done = 0, extent = columns.extent; done < extent; done += COLUMNS) {
        const char *source = from + done * columns.from;
        char *target = to + done * columns.to;
        columns.extent = extent - done < COLUMNS ? extent - done : COLUMNS;
        if (size == 1)
            copy_elements(1, rows, columns, source, target);
        else if (size == 2)
            copy_elements(2, rows, columns, source, target);
        else if (size == 4)
            copy_elements(4, rows, columns, source, target);
        else if (size == 8)
            copy_elements(8, rows, columns, source, target);
        else
            copy_elements(16, rows, columns, source, target);
    }
}

/* `rows` and `columns` number the axes of the plane; the others, from `dim` down, are loops. */
static void
copy_planes(const Box *box, int dim, int rows, int columns, const char *from, char *to)
{
    while (dim >= 0 && (dim == rows || dim == columns || box->axes[dim].extent == 1))
        dim--;
    if (dim < 0) {
        Axis single = {1, 0, 0};
        copy_plane(box->size, rows < 0 ? single : box->axes[rows],
                   columns < 0 ? single : box->axes[columns], from, to);
        return;
    }
    const Axis *axis = &box->axes[dim];
    for (int64_t i = 0; i < axis->extent; i++)
        copy_planes(box, dim - 1, rows, columns, from + i * axis->from, to + i * axis->to);
}

void
box_copy(const Box *box, const char *from, char *to)
{
    /* Columns are nearest to each other in the target, and of the rest, rows in the source. */
    const Axis *axes = box->axes;
    int rows = -1, columns = -1;
    for (int dim = 0; dim < box->ndim; dim++) {
        if (axes[dim].extent > 1 && (columns < 0 || llabs(axes[dim].to) < llabs(axes[columns].to)))
            columns = dim;
    }
    for (int dim = 0; dim < box->ndim; dim++) {
        if (axes[dim].extent > 1 && dim != columns &&
            (rows < 0 || llabs(axes[dim].from) < llabs(axes[rows].from)))
            rows = dim;
    }
    copy_planes(box, box->ndim - 1, rows, columns, from, to);
}
