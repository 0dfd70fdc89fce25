/*
 * Reads a box from storage. Elements that lie near each other form a run, which is one read, gaps
 * included. Runs are packed into a staging buffer and copied to their places from there.
 */
#include "box.h"
#include "gather.h"

#include <errno.h>
#include <stdlib.h>

enum {
    GAP_BYTES = 4096, /* Copying this much costs about what a system call does. */
    LONG_RUN =
        16 << 10 /* A longer run reads no faster, and leaves room for fewer runs in the buffer. */
};

typedef struct {
    const Values *values;
    Box box; /* Its axes go forwards through storage, the shortest stride first. */
    char *stage;
} BoxReader;

typedef struct {
    int dims; /* How many of the first axes lie within one run. */
    int64_t bytes, count;
} Runs;

static Runs
find_runs(const Box *box)
{
    Runs runs = {0, box->size, 1};
    for (; runs.dims < box->ndim; runs.dims++) {
        const Axis *axis = &box->axes[runs.dims];
        if (axis->extent > 1 && axis->from - runs.bytes > GAP_BYTES)
            break;
        runs.bytes += (axis->extent - 1) * axis->from;
    }
    for (int dim = runs.dims; dim < box->ndim; dim++)
        runs.count *= box->axes[dim].extent;
    return runs;
}

static bool
fits(Runs runs, int64_t bytes)
{
    return runs.bytes <= bytes && runs.count <= bytes / runs.bytes;
}

static int
stage_runs(const BoxReader *reader, Runs runs, int dim, uint64_t offset, char **next)
{
    if (dim < runs.dims) {
        char *run = *next;
        *next += runs.bytes;
        return reader->values->read(reader->values->context, offset, runs.bytes, run);
    }
    const Axis *axis = &reader->box.axes[dim];
    int error = 0;
    for (int64_t i = 0; error == 0 && i < axis->extent; i++)
        error = stage_runs(reader, runs, dim - 1, offset + i * axis->from, next);
    return error;
}

static __attribute__((noinline)) int
read_staged(const BoxReader *reader, Runs runs, uint64_t offset, char *to)
{
    char *next = reader->stage;
    int error = stage_runs(reader, runs, reader->box.ndim - 1, offset, &next);
    if (error != 0)
        return error;

    Box staged;
    staged.ndim = reader->box.ndim;
    staged.size = reader->box.size;
    int64_t stride = runs.bytes;
    for (int dim = 0; dim < staged.ndim; dim++) {
        staged.axes[dim] = reader->box.axes[dim];
        if (dim >= runs.dims) {
            staged.axes[dim].from = stride;
            stride *= staged.axes[dim].extent;
        }
    }
    box_copy(&staged, reader->stage, to);
    return 0;
}

static int
read_part(BoxReader *reader, uint64_t offset, char *to)
{
    Runs runs = find_runs(&reader->box);
    if (fits(runs, READ_BYTES))
        return read_staged(reader, runs, offset, to);

    /* Halving the longest stride keeps the reads in ascending order. */
    bool shorten_runs = runs.bytes > LONG_RUN && !reader->values->sequential;
    int dim = (shorten_runs ? runs.dims : reader->box.ndim) - 1;
    while (dim > 0 && reader->box.axes[dim].extent == 1)
        dim--;
    Axis *axis = &reader->box.axes[dim];
    int64_t extent = axis->extent, half = extent / 2;
    axis->extent = half;
    int error = read_part(reader, offset, to);
    axis->extent = extent - half;
    if (error == 0)
        error = read_part(reader, offset + half * axis->from, to + half * axis->to);
    axis->extent = extent;
    return error;
}

int
box_read(const Box *box, const Values *values, uint64_t offset, char *to)
{

    BoxReader reader = {.values = values, .box = {.ndim = box->ndim, .size = box->size}};
    for (int dim = 0; dim < box->ndim; dim++) {
        Axis axis = box->axes[dim];
        if (axis.from < 0) {
            offset += (axis.extent - 1) * axis.from;
            to += (axis.extent - 1) * axis.to;
            axis = (Axis){axis.extent, -axis.from, -axis.to};
        }
        int at = dim;
        for (; at > 0 && reader.box.axes[at - 1].from > axis.from; at--)
            reader.box.axes[at] = reader.box.axes[at - 1];
        reader.box.axes[at] = axis;
    }

    char small[4096];
    Runs runs = find_runs(&reader.box);
    if (fits(runs, sizeof small)) {
        reader.stage = small;
        return read_staged(&reader, runs, offset, to);
    }
    reader.stage = malloc(fits(runs, READ_BYTES) ? runs.bytes * runs.count : READ_BYTES);
    if (reader.stage == NULL)
        return ENOMEM;
    int error = read_part(&reader, offset, to);
    free(reader.stage);
    return error;
}
