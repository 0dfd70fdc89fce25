/* A report's tensors, with the values of those that have a file in `tensors/`. */
#pragma once

#include "plugins/source/ttnn/buffers.h"
#include "plugins/source/ttnn/verdicts.h"

typedef struct Tensors Tensors;

/* `buffers` and `verdicts` are borrowed. */
Tensors *tensors_new(Report *report, Buffers *buffers, Verdicts *verdicts);
void tensors_free(Tensors *tensors);

/* Each returns 0 or -1. */
/* Ties an operation's outputs to their buffers: after its inputs, and before buffers_emit(). */
void tensors_claim_outputs(Tensors *tensors, int64_t operation);
int tensors_emit(Tensors *tensors, int64_t operation, const TspOp *op, TspDirection direction);
/* Those that no operation names, such as the golden ones, as the results of one more op. */
int tensors_emit_rest(Tensors *tensors);
