/* Finds what sets the failing calls of an operator apart from its passing ones. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

enum {
    DESCRIBED_TENSORS = 6
};

/* What a call is like. Start it at zero. */
typedef struct {
    struct {
        char name[32];
        TspDtype dtype;
        int32_t ndim;
        gboolean is_contiguous;
        int64_t row, count;
    } tensors[DESCRIBED_TENSORS];
    int count;
} CallShape;

void call_shape_add(CallShape *shape, const TspTensor *tensor);

typedef struct Conditions Conditions;

Conditions *conditions_new(void);
void conditions_free(Conditions *conditions);
void conditions_add(Conditions *conditions, const CallShape *shape, const TspOp *op,
                    gboolean failed);
/* Such as "only where self is not contiguous". NULL where nothing parts them. */
char *conditions_describe(const Conditions *conditions, const TspHost *host);
