/* What TT-NN itself concluded: its comparison records and its errors. */
#pragma once

#include "lib/ttnn/rows.h"

typedef struct Verdicts Verdicts;

Verdicts *verdicts_new(Report *report);
void verdicts_free(Verdicts *verdicts);

/* Each returns 0 or -1. */
/* Once for each tensor, at the op that made it or else at the first that has it. */
int verdicts_on_tensor(Verdicts *verdicts, int64_t id, const TspOp *op, const char *name);
int verdicts_on_operation(Verdicts *verdicts, int64_t id, const TspOp *op);
/* At the end: reports the failures that belong to no known tensor or operation. */
int verdicts_conclude(Verdicts *verdicts);
