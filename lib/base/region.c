#include "lib/base/region.h"

#include <inttypes.h>

void
region_add(Region *region, int64_t position)
{
    /* Within the row of the last element added, only the last dimension can widen the box. */
    int32_t last = region->view->ndim - 1;
    int64_t column = position - region->row;
    if (region->count > 0 && last >= 0 && column >= 0 && column < region->view->shape[last]) {
        region->count++;
        region->start[last] = MIN(region->start[last], column);
        region->end[last] = MAX(region->end[last], column + 1);
        return;
    }

    int64_t index[TSP_MAX_DIMS];
    tsp_view_index(region->view, position, index);
    region->row = last >= 0 ? position - index[last] : 0;
    gboolean is_first = region->count++ == 0;
    if (is_first)
        region->first = position;
    for (int32_t dim = 0; dim < region->view->ndim; dim++) {
        region->start[dim] = is_first ? index[dim] : MIN(region->start[dim], index[dim]);
        region->end[dim] = MAX(region->end[dim], index[dim] + 1);
    }
}

uint64_t
region_volume(const Region *region)
{
    uint64_t volume = region->count > 0;
    for (int32_t dim = 0; dim < region->view->ndim; dim++)
        volume *= (uint64_t)(region->end[dim] - region->start[dim]);
    return volume;
}

gboolean
region_contains(const Region *region, int64_t position)
{
    int64_t index[TSP_MAX_DIMS];
    tsp_view_index(region->view, position, index);
    for (int32_t dim = 0; dim < region->view->ndim; dim++) {
        if (index[dim] < region->start[dim] || index[dim] >= region->end[dim])
            return FALSE;
    }
    return region->count > 0;
}

char *
region_format(const Region *region)
{
    GString *text = g_string_new("[");
    for (int32_t dim = 0; dim < region->view->ndim; dim++)
        g_string_append_printf(text, "%s%" PRId64 ":%" PRId64, dim > 0 ? ", " : "",
                               region->start[dim], region->end[dim]);
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}
