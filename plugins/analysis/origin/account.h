/* Words the findings of `origin`. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef enum {
    ROLE_ORIGIN, /* The op made the value. */
    ROLE_INPUT,  /* It was in the program's input. */
    ROLE_CARRIER,
    ROLE_SWALLOWER /* The op took it in, and its results are finite. */
} Role;

/* A finding that is ready, but perhaps not due yet. */
typedef struct Account Account;

/* `inputs` are those of the tensor's op, with their summaries. */
Account *account_new(const TspHost *host, const TspTensor *tensor, const TspSummary *summary,
                     Role role, const GPtrArray *inputs);
Account *account_ref(Account *account);
void account_unref(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_unref)

Role account_role(const Account *account);
/* Whether it is about +Inf, and not only about -Inf. */
gboolean account_has_positive(const Account *account);
/*
 * Reports it, unless that has been done. `remark` is an optional last line. Returns the finding's
 * id, or 0 on failure.
 */
uint64_t account_report(Account *account, TspSeverity severity, uint64_t cause, const char *remark);

/* The first NaN, or else the first infinity; -1 where the summary does not say. */
int64_t first_nonfinite(const TspSummary *summary);
