/* Keeps the number of errors and notes within what can be of use. */
#pragma once

#include "plugins/analysis/origin/account.h"
#include "plugins/common/lineage.h"

typedef struct {
    const TspHost *host;
    Lineage *lineage;
    uint64_t errors, last_error;
} Reporter;

/* Returns the finding's id, or 0. */
uint64_t report_error(Reporter *reporter, Account *account, const char *remark);
/* Returns 0 or -1. */
int report_note(Reporter *reporter, const TspTensor *tensor, const TspSummary *summary, Role role,
                uint64_t cause);
