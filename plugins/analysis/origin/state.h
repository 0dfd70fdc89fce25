/* What the parts of `origin` share. */
#pragma once

#include "plugins/analysis/origin/holdings.h"
#include "plugins/analysis/origin/target.h"

/* What an op has read that is not finite and not yet a finding. */
typedef struct {
    Account *suspect;
    Stake stake;                 /* Of that. */
    uint64_t negative, positive; /* The infinities that it read with that. */
    Account *unwritten;
    Trial *trial;      /* The gravest. */
    GPtrArray *lesser; /* The other trials, or NULL. */
    gboolean ignored;
    gboolean has_unseen;  /* An input that has no values. */
    uint64_t inner_fault; /* From an op within it. */
} Intake;

typedef struct {
    const TspHost *host;
    const TspValue *ignore;
    Lineage *lineage;
    Holdings *holdings;
    Target *target;
    Reporter reporter;
    Trials *trials;
    Trails *trails;
    Trail *trail;       /* Of the current event. */
    GHashTable *unseen; /* Names of ops that have read an infinity which no op was seen to make. */
    gboolean cut_short; /* So what is left unread was not meant to be a result. */
} Origin;

static inline void
intake_free(void *intake)
{
    account_unref(((Intake *)intake)->suspect);
    account_unref(((Intake *)intake)->unwritten);
    trial_unref(((Intake *)intake)->trial);
    g_clear_pointer(&((Intake *)intake)->lesser, g_ptr_array_unref);
    g_free(intake);
}

static inline Intake *
intake_of(OpState *op)
{
    op->free_detail = intake_free;
    return op->detail = op->detail ?: g_new0(Intake, 1);
}

static inline void
replace(Account **slot, Account *account)
{
    account_ref(account);
    account_unref(*slot);
    *slot = account;
}

static inline void
take_trial(Intake *intake, Trial *trial)
{
    if (trial == intake->trial)
        return;
    Trial *graver = trial_graver(intake->trial, trial_ref(trial));
    if (intake->trial != NULL) {
        intake->lesser =
            intake->lesser ?: g_ptr_array_new_with_free_func((GDestroyNotify)trial_unref);
        g_ptr_array_add(intake->lesser, graver == trial ? intake->trial : trial);
    }
    intake->trial = graver;
}

static inline gboolean
is_finite(const TspSummary *summary)
{
    return summary->nan + summary->pos_inf + summary->neg_inf == 0;
}

gboolean is_result(const TspTensor *input);

/* These return 0 or -1. */
int see_input(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op);
/* For an input that is not finite. */
int see_faulty_input(Origin *origin, const TspTensor *tensor, const TspSummary *summary,
                     OpState *op);
int see_result(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op);
/* `summary` is NULL for one that is not looked at. */
int see_output(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op);
