#include "lib/base/slice.h"

#include <inttypes.h>

#define ELLIPSIS "..."

static void
add_dimension(Slice *slice, int64_t extent, int64_t stride)
{
    slice->shape[slice->ndim] = extent;
    slice->strides[slice->ndim++] = stride;
}

/* Leaves `number` as it is where the word is empty. */
static gboolean
read_number(char *word, int64_t *number)
{
    return *g_strstrip(word) == '\0' ||
           g_ascii_string_to_signed(word, 10, -G_MAXINT64, G_MAXINT64, number, NULL);
}

/* Where a range starts or stops. Going backwards, -1 is before the first element. */
static int64_t
resolve_bound(int64_t bound, int64_t extent, gboolean is_backwards)
{
    return CLAMP(bound < 0 ? bound + extent : bound, -is_backwards, extent - is_backwards);
}

static char *
apply_item(const char *item, int32_t dim, int64_t extent, int64_t stride, Slice *slice)
{
    g_auto(GStrv) words = g_strsplit(item, ":", 4);
    guint count = g_strv_length(words);
    int64_t step = 1;
    gboolean is_valid = count >= 1 && count <= 3 && (count < 3 || read_number(words[2], &step));
    int64_t start = step < 0 ? G_MAXINT64 : 0, stop = step < 0 ? -G_MAXINT64 : G_MAXINT64;
    if (!is_valid || !read_number(words[0], &start) || (count > 1 && !read_number(words[1], &stop)))
        return g_strdup_printf("'%s' is not an index such as 3, -1, 2:5, ::2 or " ELLIPSIS, item);
    if (step == 0)
        return g_strdup("a step cannot be 0");

    if (count == 1 && (start < -extent || start >= extent))
        return g_strdup_printf("%" PRId64 " is outside dimension %d, whose size is %" PRId64, start,
                               dim, extent);
    start = resolve_bound(start, extent, step < 0);
    stop = resolve_bound(stop, extent, step < 0);
    int64_t distance = step < 0 ? start - stop : stop - start;
    int64_t length = count == 1 ? 1 : distance > 0 ? (distance - 1) / ABS(step) + 1 : 0;
    slice->offset += length > 0 ? start * stride : 0;
    if (count > 1)
        add_dimension(slice, length, length > 1 ? step * stride : 0);
    return NULL;
}

static GStrv
split_items(const char *text)
{
    g_autofree char *inner = g_strstrip(g_strdup(text));
    if (*inner == '[' && g_str_has_suffix(inner, "]"))
        inner[0] = inner[strlen(inner) - 1] = ' ';
    if (g_str_has_suffix(g_strstrip(inner), ","))
        inner[strlen(inner) - 1] = '\0';
    GStrv items = g_strsplit(inner, ",", TSP_MAX_DIMS + 3);
    for (char **item = items; *item != NULL; item++)
        g_strstrip(*item);
    return items;
}

char *
slice_parse(const char *text, const TspView *view, Slice *slice)
{
    g_auto(GStrv) items = split_items(text);
    int32_t indices = 0, ellipses = 0;
    for (char **item = items; *item != NULL; item++)
        *(g_str_equal(*item, ELLIPSIS) ? &ellipses : &indices) += 1;
    if (ellipses > 1)
        return g_strdup("it may have " ELLIPSIS " only once");
    if (indices > view->ndim)
        return g_strdup_printf("it has more indices than the tensor has dimensions, %d",
                               view->ndim);

    /* The strides of an empty tensor have not been checked. */
    int64_t strides[TSP_MAX_DIMS] = {0}, row_major = 1;
    for (int32_t dim = view->ndim - 1; tsp_view_count(view) > 0 && dim >= 0; dim--) {
        strides[dim] = view->strides != NULL ? view->strides[dim] : row_major;
        row_major *= view->shape[dim];
    }

    *slice = (Slice){0};
    int32_t dim = 0;
    for (char **item = items; *item != NULL; item++) {
        gboolean is_ellipsis = g_str_equal(*item, ELLIPSIS);
        for (int32_t left = is_ellipsis ? view->ndim - indices : 1; left > 0; left--, dim++) {
            char *problem =
                apply_item(is_ellipsis ? ":" : *item, dim, view->shape[dim], strides[dim], slice);
            if (problem != NULL)
                return problem;
        }
    }
    for (; dim < view->ndim; dim++)
        add_dimension(slice, view->shape[dim], strides[dim]);
    return NULL;
}
