#include "plugins/analysis/origin/account.h"

#include "plugins/common/format.h"
#include "plugins/common/tensor.h"

#include <math.h>

enum {
    RANGE_ITEMS = 6
};

typedef struct {
    char *name;
    TspSummary summary;
} Input;

struct Account {
    const TspHost *host;
    const TspTensor *tensor;
    TspSummary summary;
    Role role;
    GArray *inputs;
    gboolean has_reference;
    double reference;
    GString *message;
    uint64_t id;
};

int64_t
first_nonfinite(const TspSummary *summary)
{
    if (!(summary->parts & TSP_SUMMARY_POSITIONS))
        return -1;
    return summary->nan > 0       ? summary->first_nan
           : summary->pos_inf > 0 ? summary->first_pos_inf
                                  : summary->first_neg_inf;
}

static void
describe_value(Account *account)
{
    static const char *const openings[] = {
        " was born here: ", " was already in the input: ", " carried on: ", " swallowed: "};
    const TspSummary *summary = &account->summary;
    const char *value = summary->nan > 0 ? "NaN" : summary->pos_inf > 0 ? "+Inf" : "-Inf";
    g_autofree char *counts = format_nonfinite(summary);
    g_autofree char *name = tensor_element_name(account->tensor, -1);
    /* A tensor that has no place in a data flow cannot be said to have made the value. */
    if (account->tensor->memory_id != 0)
        g_string_append_printf(account->message, "%s%s", value, openings[account->role]);
    g_string_append_printf(account->message, "%s has %s among %s", name, counts,
                           format_count(summary->count, "element").text);

    int64_t position = first_nonfinite(summary);
    if (account->role == ROLE_SWALLOWER) {
        g_string_append(account->message, ", but the results are finite");
    } else if (position >= 0 && account->tensor->view.ndim > 0) {
        g_autofree char *index = format_position(&account->tensor->view, position);
        g_string_append_printf(account->message, ", first at %s", index);
    }
}

static void
describe_inputs(Account *account, const GPtrArray *inputs)
{
    for (guint i = 0; i < inputs->len; i++) {
        const TspTensor *tensor = inputs->pdata[i];
        const TspSummary *summary =
            account->host->summary(account->host, tensor, TSP_SUMMARY_NONFINITE);
        if (summary == NULL)
            continue;
        Input input = {tensor_element_name(tensor, -1), *summary};
        g_array_append_val(account->inputs, input);
        g_autofree char *range = format_range(summary);
        g_string_append_printf(account->message, "\ninput %s: %s", input.name, range);
    }
}

static void
describe_reference(Account *account, const TspTensor *live)
{
    const TspHost *host = account->host;
    const TspTensor *reference = host->variant(host, live, TSP_VARIANT_ISOLATED);
    const TspSummary *summary =
        reference != NULL ? host->summary(host, reference, TSP_SUMMARY_BASIC) : NULL;
    if (summary == NULL)
        return;
    account->has_reference = TRUE;
    account->reference = tensor_element(host, reference, first_nonfinite(&account->summary));
    g_autofree char *range = format_range(summary);
    g_string_append_printf(account->message,
                           "\non the same inputs the reference got %s there (overall: %s)",
                           format_real(account->reference).text, range);
    if (!isfinite(account->reference))
        g_string_append(account->message, ", so look at the inputs or the formula, not the device");
}

Account *
account_new(const TspHost *host, const TspTensor *tensor, const TspSummary *summary, Role role,
            const GPtrArray *inputs)
{
    Account *account = g_rc_box_new(Account);
    *account = (Account){.host = host,
                         .tensor = host->keep(host, tensor, FALSE),
                         .summary = *summary,
                         .role = role,
                         .inputs = g_array_new(FALSE, FALSE, sizeof(Input)),
                         .message = g_string_new(NULL)};
    describe_value(account);
    if (role == ROLE_ORIGIN) {
        describe_inputs(account, inputs);
        describe_reference(account, tensor);
    }
    return account;
}

Account *
account_ref(Account *account)
{
    return g_rc_box_acquire(account);
}

static void
account_clear(void *data)
{
    Account *account = data;
    account->host->release(account->tensor);
    for (guint i = 0; i < account->inputs->len; i++)
        g_free(g_array_index(account->inputs, Input, i).name);
    g_array_unref(account->inputs);
    g_string_free(account->message, TRUE);
}

void
account_unref(Account *account)
{
    g_rc_box_release_full(account, account_clear);
}

Role
account_role(const Account *account)
{
    return account->role;
}

gboolean
account_has_positive(const Account *account)
{
    return account->summary.pos_inf > 0;
}

static TspValue
describe_range(const Input *input, TspValue *items)
{
    const TspSummary *summary = &input->summary;
    gboolean ranged = (summary->parts & TSP_SUMMARY_RANGE) && !isnan(summary->min);
    const TspValue all[RANGE_ITEMS] = {
        TSP_TEXT("name", input->name),
        ranged ? (TspValue)TSP_REAL("min", summary->min) : (TspValue)TSP_NONE("min"),
        ranged ? (TspValue)TSP_REAL("max", summary->max) : (TspValue)TSP_NONE("max"),
        TSP_INT("nan", summary->nan),
        TSP_INT("pos_inf", summary->pos_inf),
        TSP_INT("neg_inf", summary->neg_inf),
    };
    return (TspValue)TSP_MAP(NULL, memcpy(items, all, sizeof all), RANGE_ITEMS);
}

uint64_t
account_report(Account *account, TspSeverity severity, uint64_t cause, const char *remark)
{
    static const char *const roles[] = {"origin", "input", "carrier", "swallowed"};
    if (account->id != 0)
        return account->id;
    if (remark != NULL)
        g_string_append_printf(account->message, "\n%s", remark);

    guint input_count = account->inputs->len;
    g_autofree TspValue *inputs = g_new(TspValue, input_count);
    g_autofree TspValue *ranges = g_new(TspValue, input_count * RANGE_ITEMS);
    for (guint i = 0; i < input_count; i++)
        inputs[i] =
            describe_range(&g_array_index(account->inputs, Input, i), &ranges[i * RANGE_ITEMS]);

    const TspValue details[] = {
        TSP_TEXT("role", roles[account->role]),
        TSP_TEXT("direction", tensor_direction_name(account->tensor)),
        TSP_INT("nan", account->summary.nan),
        TSP_INT("pos_inf", account->summary.pos_inf),
        TSP_INT("neg_inf", account->summary.neg_inf),
        TSP_LIST("inputs", inputs, input_count),
        account->has_reference ? (TspValue)TSP_REAL("reference", account->reference)
                               : (TspValue)TSP_NONE("reference"),
    };
    account->id =
        tensor_report(account->host, account->tensor, first_nonfinite(&account->summary),
                      (TspFinding){.kind = "nonfinite",
                                   .severity = severity,
                                   .cause = cause,
                                   .flags = TSP_FINDING_PROVISIONAL,
                                   .message = account->message->str,
                                   .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))});
    return account->id;
}
