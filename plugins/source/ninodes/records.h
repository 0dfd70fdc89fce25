/* The files of a rocm-ninodes capture folder. */
#pragma once

#include "lib/files/pickle.h"

typedef enum {
    RECORD_INPUT,
    RECORD_OUTPUT,
    RECORD_TIMING,
    RECORD_MEMORY,
    RECORD_OTHER /* Something else that was saved in the same way. */
} RecordKind;

typedef struct {
    RecordKind kind;
    char *path;
    char *workflow; /* Its folder, below the source's; "" for that itself. */
    char *base;     /* Its name without the time: "ksampler_input". */
    char *node;     /* "ksampler" */
    int64_t time;   /* In nanoseconds, as are all times here. */
} NodeRecord;

typedef struct {
    GPtrArray *records; /* By time. */
    GPtrArray *strays;  /* The paths of notes and the like. */
} NodeRecords;

/* NULL if the folder holds anything else that could be tensors, which must not be hidden. */
NodeRecords *records_list(const char *folder);
void records_free(NodeRecords *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NodeRecords, records_free)

Pickle *record_read(const NodeRecord *record, GError **error);
/* Whether it is the dict that every capture is, with `data` and `timestamp`. */
gboolean record_has_envelope(const Pickle *pickle);
/* A field of a timing or memory record, which is under `data` or at the top. */
const PyObject *record_field(const Pickle *pickle, const char *key);
/* -1 for what is not a number of seconds. */
int64_t record_time(const PyObject *seconds);

/* Adds the numbers, texts and shapes in `dict`. `texts` owns what the values point to. */
void record_add_attributes(const PyObject *dict, GArray *values, GPtrArray *texts);
