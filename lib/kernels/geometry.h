/* A launch's work-items as the blocks and threads of HIP and CUDA. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

enum {
    GEOMETRY_MOST_THREADS = 1024
};

typedef struct {
    unsigned grid[3], block[3];
    uint64_t shared_bytes; /* Dynamic: the sum of the `local` arguments. */
} Geometry;

/* Without `local`, the block depends on `global` alone, so all backends agree. FALSE after fail().
 */
gboolean geometry_choose(const TspHost *host, const TspLaunch *launch, Geometry *geometry);

static inline unsigned
geometry_threads(const Geometry *geometry)
{
    return geometry->block[0] * geometry->block[1] * geometry->block[2];
}
