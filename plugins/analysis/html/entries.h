/* What the page says of one op and of its tensors. Texts are interned GRefStrings, or NULL. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* A tensor's error against one reference. */
typedef struct {
    char *basis;
    double relative_l2, pcc, max_abs, atol, outside, nonfinite;
    double roundoff; /* Where the rule of `verify` has judged it. */
    gboolean failed; /* By that rule, also in a later call, which gets no finding. */
    guint picture;   /* From 1; 0 with none. */
} Deviation;

typedef struct {
    char *name, *dtype, *shape, *device, *attributes;
    TspDirection direction;
    int32_t slot;
    uint32_t flags;
    gboolean is_described; /* A measurement can come before its tensor. */
    gboolean has_values;
    /* NaN where unknown. */
    double min, max, mean, std, nan, pos_inf, neg_inf, zero, negative;
    uint64_t producer; /* An op's id, or 0. */
    int32_t producer_slot;
    guint picture;
    GSList *deviations;
} TensorEntry;

typedef struct {
    uint64_t id, parent;
    char *name, *type, *file, *stack, *arguments;
    int64_t call, step, rank, line;
    uint64_t thread;
    uint32_t flags;
    gboolean is_verbatim; /* Its stack and arguments are not redacted. */
    gboolean is_open, can_extract;
    gboolean is_kept;      /* However long the run gets. */
    gboolean has_findings; /* So far. */
    gboolean has_errors;
    gboolean is_device_time;
    int64_t begin, duration; /* In nanoseconds; the duration is -1 where unknown. */
    int64_t inner_duration;  /* Of the ops within it. */
    /* Of the ops after it that were left out: how many, their range and their NaNs and Infs. */
    double omitted, omitted_min, omitted_max, omitted_nonfinite;
    GPtrArray *tensors;
} OpEntry;

OpEntry *op_entry_new(const TspOp *op, gboolean is_verbatim);
/* Takes what is known only at the op's end. */
void op_entry_complete(OpEntry *entry, const TspOp *op);
/* Makes `entry` stand for `omitted` too. */
void op_entry_absorb(OpEntry *entry, const OpEntry *omitted);
void op_entry_free(OpEntry *entry);

/* For a tensor's own event. */
TensorEntry *op_entry_add_tensor(OpEntry *op, const TspHost *host, const TspTensor *tensor);
/* The tensor that a measurement is about, which is added if it has not come yet. */
TensorEntry *op_entry_measured_tensor(OpEntry *op, const TspMeasurement *measurement);
/* NULL with none. */
TensorEntry *op_entry_output(const OpEntry *op, int32_t slot);

Deviation *deviation_new(const TspMeasurement *measurement);
void deviation_free(Deviation *deviation);
