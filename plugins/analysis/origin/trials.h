/*
 * Faults that a framework may yet undo, and so are not errors at once.
 *
 * Its operators compute both sides of a choice, as in where(x > 0, log(x), 0). And a loss scaler
 * lets gradients overflow on purpose, to find the largest scale that works.
 */
#pragma once

#include "plugins/analysis/origin/reporter.h"
#include "plugins/analysis/origin/trails.h"

typedef struct Trial Trial;
typedef struct Trials Trials;

/* `is_at_large` says whether a tensor that nothing has read still holds the trial's values. */
Trials *trials_new(Reporter *reporter, Trails *trails,
                   gboolean (*is_at_large)(void *context, const Trial *trial), void *context);
void trials_free(Trials *trials);

/* A trial for a new fault, or NULL if it is an error as it stands. `trials` holds the reference. */
Trial *trials_admit(Trials *trials, const TspTensor *tensor, Account *account, const char *remark);

/* Both accept NULL. */
Trial *trial_ref(Trial *trial);
void trial_unref(Trial *trial);
/* The one that an op's results are to follow from, of those of two inputs. `first` may be NULL. */
Trial *trial_graver(Trial *first, Trial *second);
/* An op's results follow from both, so `lesser` is an error if `graver` is. */
void trial_join(Trial *lesser, Trial *graver, const TspOp *op);
/* The error that it has become, or 0. */
uint64_t trial_cause(const Trial *trial);

/* The rest may report, and return 0 or -1. */

int trial_see_input(Trial *trial, const TspTensor *input);
/* For an output that is not finite. */
int trial_see_carrier(Trial *trial, const TspTensor *output, const TspSummary *summary);
/* For an op that read the trial's values, and whose results are all finite. */
int trial_see_absorber(Trial *trial, const TspOp *op, const GPtrArray *inputs);
/* Whether it is NaN that the program put into a new tensor, to fill that later. */
gboolean trial_is_placeholder(const Trial *trial);
/* Its values were overwritten before anything read them. */
void trial_see_overwriter(Trial *trial, const TspOp *op);
/* Its values leave the framework. `was_patched`: some of their tensor has been overwritten. */
int trial_see_export(Trial *trial, gboolean was_patched, const char *remark);
/* Its values are in a tensor that is gone, and that nothing had read. */
int trial_see_leftover(Trial *trial);

/* Decides those whose time is up when this op begins; with NULL, all. */
int trials_decide(Trials *trials, const TspOp *op);
