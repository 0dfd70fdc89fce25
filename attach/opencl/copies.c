#include "attach/opencl/copies.h"

#include "attach/opencl/layer.h"

enum {
    SMALLEST_SPARE = 1 << 20,
    MOST_SPARES = 16
};

static struct {
    void *data;
    size_t size;
} spares[MOST_SPARES];
static size_t spare_count;

void *
copy_allocate(size_t size)
{
    void *data = NULL;
    if (size < SMALLEST_SPARE)
        return g_try_malloc(size);
    layer_lock();
    for (size_t i = 0; i < spare_count && data == NULL; i++) {
        if (spares[i].size == size) {
            data = spares[i].data;
            spares[i] = spares[--spare_count];
        }
    }
    /* So that cached blocks never raise the peak of memory use. */
    for (size_t freed = 0; data == NULL && spare_count > 0 && freed < size;) {
        freed += spares[--spare_count].size;
        g_free(spares[spare_count].data);
    }
    layer_unlock();
    return data ?: g_try_malloc(size);
}

void
copy_free(void *data, size_t size)
{
    if (data != NULL && size >= SMALLEST_SPARE) {
        layer_lock();
        if (spare_count < MOST_SPARES) {
            spares[spare_count].size = size;
            spares[spare_count++].data = g_steal_pointer(&data);
        }
        layer_unlock();
    }
    g_free(data);
}
