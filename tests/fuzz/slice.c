/* Fuzzes the slices of `tenspect show`. One that is accepted must stay inside its tensor. */
#include "lib/base/slice.h"
#include "tests/fuzz/harness.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const TspView view = {.ndim = 4, .shape = (int64_t[]){3, 1, 10, (int64_t)1 << 50}};
    g_autofree char *text = g_strndup((const char *)data, size);
    Slice slice;
    g_autofree char *problem = slice_parse(text ?: "", &view, &slice);
    if (problem != NULL ||
        tsp_view_count(&(TspView){.ndim = slice.ndim, .shape = slice.shape}) == 0)
        return 0;
    int64_t lowest = slice.offset, highest = slice.offset;
    for (int32_t dim = 0; dim < slice.ndim; dim++)
        *(slice.strides[dim] < 0 ? &lowest : &highest) +=
            (slice.shape[dim] - 1) * slice.strides[dim];
    g_assert(lowest >= 0 && (uint64_t)highest < tsp_view_count(&view));
    return 0;
}
