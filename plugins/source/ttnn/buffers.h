/* Turns a report's snapshots of the live buffers into allocations and releases. */
#pragma once

#include "lib/base/format.h"
#include "lib/ttnn/rows.h"

typedef struct {
    int64_t device, address;
    int type;
} BufferPlace;

typedef struct Buffers Buffers;

Buffers *buffers_new(Report *report);
void buffers_free(Buffers *buffers);

/* From a row's buffer type, which may be a number or a name. */
int buffers_type_in(const Rows *rows, int column);
Word buffers_device_name(int64_t device);

/*
 * For each operation, in this order. buffers_read() takes the snapshot after it. The two that
 * follow give the memory id at a place, or 0: of an input, and of a tensor that is new.
 */
void buffers_read(Buffers *buffers, int64_t operation, gboolean is_deallocation);
uint64_t buffers_claim_input(Buffers *buffers, BufferPlace place);
uint64_t buffers_claim_output(Buffers *buffers, BufferPlace place, gboolean is_new);
/* Emits what has changed. Returns 0 or -1. */
int buffers_emit(Buffers *buffers, const TspOp *op, int64_t time);
