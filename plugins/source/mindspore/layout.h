/* Finds the folders that hold a dump's iterations, without looking into them. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    STEP_INIT = -1
};

typedef struct {
    char *path;
    char *rank_path; /* The folder with the execution order; may be NULL. */
    char *net;       /* NULL where the layout does not say. */
    int64_t rank, graph, step;
    gboolean constants; /* It holds a graph's constants, and counts as step 0. */
    gboolean legacy;    /* Its layout predates the files of execution history. */
} DumpFolder;

typedef struct {
    GPtrArray *folders;    /* By step, then rank, net and graph. */
    GPtrArray *strays;     /* Paths that are no part of the dump. */
    GPtrArray *unreadable; /* Messages about folders that cannot be listed. */
    gboolean has_many_nets;
} DumpLayout;

gboolean layout_recognize(const char *path);
/* Has no folders if `path` is not recognised. */
DumpLayout *layout_read(const char *path);
/* The one folder that holds `file`. */
DumpLayout *layout_around(const char *file);
/* It is a tensor file, or a folder with a dump's files, such as an iteration's under a new name. */
gboolean layout_stray_has_tensors(const char *path);
void layout_free(DumpLayout *layout);
