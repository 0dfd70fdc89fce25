/*
 * The tensors of both sides, and the partner that each has so far. Every pairing rule adds to it.
 */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* From the surest to the least sure. */
typedef enum {
    PAIRED_BY_NAME,
    PAIRED_BY_MAP,
    PAIRED_BY_STEM,
    PAIRED_BY_VALUE,
    PAIRED_BY_POSITION
} PairingMethod;

typedef struct PairingEntry PairingEntry;
struct PairingEntry {
    const TspTensor *tensor;
    PairingEntry *partner;
    PairingMethod method;
    const TspValue *rule; /* Of `map`. */
};

/* In the order of its source. */
typedef struct {
    PairingEntry *entries;
    guint count;
} PairingSide;

typedef struct {
    const TspHost *host;
    PairingSide reference, actual;
    gboolean ignores_step, ignores_rank; /* Each side has only one step, or only one rank. */
    /*
     * One side has compiled code where the other has the ops inside it, so their call numbers do
     * not match.
     */
    gboolean differs_in_compilation;
} Pairing;

/* Lists both sides, with no partners yet. The tensors must outlive `pairing`. */
void pairing_set_sides(Pairing *pairing, const GPtrArray *references, const GPtrArray *actuals);
void pairing_free(Pairing *pairing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pairing, pairing_free)

void pairing_join(PairingEntry *reference, PairingEntry *actual, PairingMethod method);
/* A tensor's rank and step as text. Only tensors with equal scopes may be partners. */
char *pairing_scope(const Pairing *pairing, const TspTensor *tensor);
/* A tensor's name, with its op's where that is another. */
char *pairing_label(const TspTensor *tensor);
/* How well a side knows the order of execution: 2, 1 for that of saving, or 0. */
int pairing_order_of(const PairingSide *side);
