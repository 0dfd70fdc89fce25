/* The bytes behind stored tensors. */
#pragma once

#include "lib/numerics/numerics.h"

#include <glib.h>
#include <tenspect/host.h>

struct TspStorage {
    uint64_t size;
    char *path; /* NULL where a plugin's `read` makes the bytes. */
    /* A file is open only while it is read, since a stage may keep more than a process can open. */
    int descriptor;
    guint readers;
    TspReadFn read;
    void (*release)(void *context);
    void *context;
};

TspStorage *storage_open(const char *path, GError **error);
TspStorage *storage_new(uint64_t size, TspReadFn read, void (*release)(void *), void *context);
TspStorage *storage_ref(TspStorage *storage);
void storage_unref(TspStorage *storage);

/* Points `values` at the storage until storage_end(). Returns 0 or an errno value. */
int storage_begin(TspStorage *storage, Values *values);
void storage_end(TspStorage *storage);
