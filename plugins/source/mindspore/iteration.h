/* The ops of one folder, in the order in which they ran. */
#pragma once

#include "plugins/source/mindspore/order.h"

/* One run of an op. */
typedef struct {
    const DumpEntry *entries; /* Inputs first, and by slot. */
    guint count;
    int64_t timestamp; /* The earliest, or -1. */
    int64_t keys[5];   /* To sort by. */
    gboolean ordered;
} DumpCall;

typedef struct {
    const DumpFolder *folder;
    GStringChunk *strings;
    GArray *entries, *calls;
    GPtrArray *rows;
} Iteration;

typedef struct {
    const char *only_file; /* Optional, as is the next. */
    gboolean (*is_wanted)(void *context, const DumpEntry *entry);
    void *context;
    GHashTable *markers; /* Receives the overflow markers that are found. See markers.h. */
} IterationRequest;

/* Opens no tensor's file. Damage is reported. NULL after fail(). */
Iteration *iteration_read(const TspHost *host, const DumpFolder *folder, Orders *orders,
                          const IterationRequest *request);
void iteration_free(Iteration *iteration);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Iteration, iteration_free)
