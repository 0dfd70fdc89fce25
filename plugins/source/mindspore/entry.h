/* A file of a dump, or a row of its statistics, and what the file's name says. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef enum {
    FORM_NPY,
    FORM_BIN,   /* Bare elements, in the layout of 2021. */
    FORM_RAW,   /* All the tensors of one op, from an Ascend device. */
    FORM_ROW,   /* Of statistic.csv. */
    FORM_MARKER /* The device flagged an overflow in this task. */
} EntryForm;

typedef struct {
    EntryForm form;
    const char *file;
    const char *type; /* The op's. */
    const char *node; /* As written: the whole name, its last part, or the whole with `_`. */
    int64_t task, stream, timestamp; /* -1 where they are missing. */
    TspDirection direction;
    int32_t slot;
    const char *format, *dtype;
    const char *shape; /* FORM_BIN: "4_4" */
    const struct StatisticRow *row;
    guint line; /* Of the row. */

    /* What the folder and the execution order add. */
    const char *name;
    int64_t position; /* -1 where it is unknown. */
    int64_t call;
} DumpEntry;

/* Fills in all that `name` says, with text from `strings`. FALSE if it is no dump's. */
gboolean entry_parse(DumpEntry *entry, const char *name, GStringChunk *strings);
gboolean entry_is_parameter(const DumpEntry *entry);
/* For "kNumberTypeFloat32", "Float32" or "float32". TSP_OPAQUE's if it is unknown. */
const TspDtypeInfo *entry_dtype(const TspHost *host, const char *name);

/* The part of a node's name after its scope. */
const char *node_leaf(const char *name);
/* Rewrites a node's name in place, as current file names spell it. Returns `name`. */
char *node_flatten(char *name);
/* The number after `prefix`, if that is all there is; or else -1. */
int64_t number_after(const char *prefix, const char *text);

/* For sorting: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
