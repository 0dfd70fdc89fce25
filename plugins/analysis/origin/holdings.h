/*
 * What memory holds, where that is not finite and not yet a finding.
 *
 * Healthy programs use -Inf for masks, either infinity to start a maximum or a minimum, and memory
 * that nothing has written. Such a value is judged by where it ends up.
 */
#pragma once

#include "plugins/analysis/origin/trials.h"

/* What it would mean if a -Inf were to end up as a single number. */
typedef enum {
    STAKE_MASK,   /* Nothing: it was put there. */
    STAKE_RANKED, /* It was computed, but then picked for its rank, as the least score is. */
    STAKE_FAULT
} Stake;

typedef struct {
    uint64_t memory_id, version;
    Account *account; /* NULL for what an ignored op wrote, and with a `trial`. */
    Trial *trial;
    Stake stake;
    gboolean was_read;
    gboolean is_number, was_compared; /* It has one element; that was compared with another. */
    gboolean was_patched;             /* A part of the memory has been overwritten since. */
    gboolean is_eager;
    gboolean has_positive, is_total; /* +Inf, and nothing finite, in this very tensor. */
    gboolean is_expected;            /* The reference has it too. */
    gboolean is_loose;               /* Something that we do not see may read it. */
    int64_t rank;
} Holding;

typedef struct Holdings Holdings;

Holdings *holdings_new(void);
void holdings_free(Holdings *holdings);

/* For the memory, after whichever write. */
Holding *holdings_at(const Holdings *holdings, uint64_t memory_id);
/* For this very version. */
Holding *holdings_find(const Holdings *holdings, const TspTensor *tensor);
/* Replaces what was held there, with no verdict on it. */
Holding *holdings_add(Holdings *holdings, const TspTensor *tensor, Account *account);

Holding *holdings_add_trial(Holdings *holdings, const TspTensor *tensor, Trial *trial);
/* What was held stays, through a write to a part of the memory. */
void holdings_patch(Holdings *holdings, const TspTensor *tensor);
/* Whether no earlier op of that name has made an infinity. The account must have been added. */
gboolean holdings_is_first(const Holdings *holdings, const Account *account);
gboolean holdings_have_unread(void *holdings, const Trial *trial);

/* These report what nothing has read, and return 0 or -1. */
int holdings_overwrite(Holdings *holdings, const TspTensor *tensor);
int holdings_release(Holdings *holdings, uint64_t memory_id);
/* `is_last` says whether nothing that we see came after a loose one. */
int holdings_conclude(Holdings *holdings,
                      gboolean (*is_last)(void *context, const Holding *holding), void *context);

static inline gboolean
tensor_is_loose(const TspTensor *tensor)
{
    return !(tensor->op->flags & TSP_OP_EAGER) &&
           (tensor->memory_id == 0 || (tensor->op->flags & TSP_OP_AMONG_UNSEEN));
}
