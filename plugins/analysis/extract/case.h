/* The op that is cut out, and the folder that it is written to. */
#pragma once

#include "lib/analysis/output-folder.h"

#include <glib.h>
#include <json.h>
#include <tenspect/host.h>
#include <tenspect/result.h>

typedef struct {
    const TspHost *host;
    const char *folder;
    const TspOp *op;
    const GPtrArray *tensors;  /* Kept, with their values. */
    json_object *recipe;       /* NULL but for a program of a pipeline file. */
    const TspFinding *finding; /* On the op, or NULL. */
    const TspResult *result;
    GHashTable *artifacts; /* GBytes, by "KIND NAME". */
    OutputFolder *files;
} Case;

/* Fails unless the folder is absent or empty: a kernel there may have been edited. */
int case_check_folder(const TspHost *host, const char *folder);
/* `name` is relative, and made of our own words and of plain names. It must be new. */
int case_write(Case *self, const char *name, const void *data, size_t size);
/*
 * Writes a .npy file in `subfolder`, with opaque bytes as u8, and returns its relative path or
 * NULL. With `clears`, what is not finite becomes 0.
 */
char *case_write_tensor(Case *self, const char *subfolder, const TspTensor *tensor,
                        gboolean clears);
/* NULL where the run has none. */
GBytes *case_artifact(const Case *self, const char *kind, const char *name);
const TspTensor *case_tensor(const Case *self, TspDirection direction, const char *name);

/* Fails with "cannot extract OP: ...". */
int case_refuse(const Case *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The path of a file of the case, as the user would type it. */
char *case_path_for_shell(const Case *self, const char *name);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)
/* "norm#2, step 3, rank 1" */
char *describe_op(const TspOp *op);
