/* The reference's results for one launch: the variants of its outputs. */
#pragma once

#include "core/program/harness.h"

typedef struct {
    Harness *harness;
    const ProgramLaunch *launch;
    const GPtrArray *inputs; /* The device's. */
    /* All NULL where the reference is absent, or left a part of its outputs unwritten. */
    DispatchResult *isolated, *accumulated, *nudged, *precise;
    uint64_t draws;
    GError *error; /* Why the reference is of no further use. */
} Reference;

/* `chain` holds the inputs that the reference's own earlier launches gave. */
gboolean reference_run(Reference *reference, const GPtrArray *chain, GPtrArray *faults,
                       GError **error);
/* The slot's values in a variant, or NULL. Valid until the next request. */
GBytes *reference_variant(Reference *reference, guint slot, TspVariant variant);

void reference_clear(Reference *reference);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reference, reference_clear)
