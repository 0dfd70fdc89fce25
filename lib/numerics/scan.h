/* Reduces a traversal to one result, on any number of threads. */
#pragma once

#include "traversal.h"

/*
 * Chunks are measured separately and merged in order, which is why the number of threads makes no
 * difference. The sketch's definition depends on this size.
 */
enum {
    CHUNK = 1 << 18
};

typedef struct {
    size_t result_size;
    /* Fills `result` from one chunk, with a cursor an operand. Returns 0 or an errno value. */
    int (*measure)(const void *context, OperandCursor *cursors, uint64_t first, size_t count,
                   void *result);
    void (*merge)(void *total, const void *result);
} Reduction;

/* Returns 0 or an errno value. */
int scan_traversal(const Traversal *traversal, const Reduction *reduction, const void *context,
                   const ScanSettings *settings, void *total);
