/* Words the findings of `origin`. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef enum {
    ROLE_ORIGIN, /* The op made the value. */
    ROLE_INPUT,  /* It was in the program's input. */
    ROLE_CARRIER,
    ROLE_SWALLOWER, /* The op took it in, and its results are finite. */
    ROLE_ALLOCATED, /* It is what the memory happened to hold. */
    ROLE_UNWRITTEN  /* The op wrote the memory, but not there. */
} Role;

/* A finding that is ready, but perhaps not due yet. */
typedef struct Account Account;

/* For ROLE_ORIGIN, `inputs` are those of the tensor's op, with their summaries. */
Account *account_new(const TspHost *host, const TspTensor *tensor, const TspSummary *summary,
                     Role role, const GPtrArray *inputs);
/* Both accept NULL. */
Account *account_ref(Account *account);
void account_unref(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_unref)

Role account_role(const Account *account);
const TspOp *account_op(const Account *account);
/* Whether it has been reported as an error. */
gboolean account_is_error(const Account *account);
/* Whether its infinities look put there, as in a mask or the start of a maximum. */
gboolean account_is_fill(const Account *account);
/* Whether a framework's operator made -Inf of finite numbers that were no mask, as log(0) does. */
gboolean account_is_computed(const Account *account);
/* Whether finite values came near enough to the type's limit to have made them. */
gboolean account_overflowed(const Account *account);
/* Also for infinities in a type so narrow that a product of modest numbers overflows it. */
gboolean account_may_have_overflowed(const Account *account);
/* Whether a framework's op divided by zero, which gives the same at any scale. */
gboolean account_divided_by_zero(const Account *account);
/* Whether no element is finite. */
gboolean account_is_total(const Account *account);
/* Whether it overflowed, and no input held one of the finite numbers that serve as masks. */
gboolean account_overflowed_unmasked(const Account *account);
/* Whether it is about memory that was left unwritten, in whole or in part. */
gboolean account_is_junk(const Account *account);
/* Whether it has at least, or exactly, the NaNs and infinities of `summary`. */
gboolean account_covers(const Account *account, const TspSummary *summary);
gboolean account_equals(const Account *account, const TspSummary *summary);
/* Whether it is about +Inf, and not only about -Inf. */
gboolean account_has_positive(const Account *account);
/*
 * Reports it, unless that has been done; what was less may yet be reported as an error. `remark` is
 * an optional last line. Returns the finding's id, or 0 on failure.
 */
uint64_t account_report(Account *account, TspSeverity severity, uint64_t cause, const char *remark);

/* It is the logarithm of a condition, which is one way to write a mask. */
void account_note_condition(Account *account);
gboolean account_is_of_condition(const Account *account);

/* A part of its memory has been overwritten. */
void account_note_patch(Account *account);
/* Whether it is memory of which no op has written any part. */
gboolean account_is_untouched(const Account *account);

/* For a framework's operators: whether it only compares, and whether it sums up products. */
gboolean op_only_tests(const TspOp *op);
gboolean op_sums_products(const TspOp *op);
