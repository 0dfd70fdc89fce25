#include "plugins/analysis/origin/reporter.h"

enum {
    MOST_ERRORS = 10000
};

uint64_t
report_error(Reporter *reporter, Account *account, const char *remark)
{
    if (!account_is_error(account) && reporter->errors++ >= MOST_ERRORS) {
        reporter->host->notice(reporter->host, "only the first %d origins are listed", MOST_ERRORS);
        return reporter->last_error;
    }
    return reporter->last_error = account_report(account, TSP_ERROR, 0, remark);
}

int
report_note(Reporter *reporter, const TspTensor *tensor, const TspSummary *summary, Role role,
            uint64_t cause)
{
    if (!lineage_admit_note(reporter->lineage))
        return 0;
    g_autoptr(Account) account = account_new(reporter->host, tensor, summary, role, NULL);
    return account_report(account, TSP_NOTE, cause, NULL) != 0 ? 0 : -1;
}
