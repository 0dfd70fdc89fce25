/* Says how an op's output is wrong. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* "dim=1" */
char *wording_operand(const TspValue *operand);

/* Reports the mismatch. `inputs` are the op's, kept. Returns the finding's id, or 0. */
uint64_t wording_report(const TspHost *host, const TspTensor *tensor, const GPtrArray *inputs,
                        const TspVerifyRule *rule, const TspVerification *found, uint64_t cause);
/* The storage offset of the op's argument of that name, in elements. */
int64_t wording_offset(const TspOp *op, const char *name);
