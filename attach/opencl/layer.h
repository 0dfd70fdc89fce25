/* A layer of the OpenCL loader that reports an unmodified program's work to capture.h. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include "attach/opencl/settings.h"

#include <CL/cl_layer.h>
#include <tenspect/capture.h>

/* What lies below us. The layer makes all of its own calls through this. */
extern cl_icd_dispatch next;
extern LayerSettings settings;

/* Puts `function` in place of an entry that the loader has. */
#define HOOK(table, entry, function) ((table)->entry = next.entry != NULL ? (function) : NULL)

/*
 * Guards the tables of handles. A driver may call the program back while it holds locks of its own,
 * so this one is never held across a call to the driver.
 */
void layer_lock(void);
void layer_unlock(void);
/* These two take the lock. The first gives a new reference to a GAtomicRcBox, or NULL. */
void *layer_find(GHashTable *table, const void *key);
void layer_insert(GHashTable *table, void *key, void *value);

/* Tells the user, once for each text. */
void layer_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The same, for results that were not checked, which makes the run incomplete. `op` is optional. */
void layer_gap(const TspOp *op, const char *format, ...) G_GNUC_PRINTF(2, 3);
void layer_emit(const TspFinding *finding);
