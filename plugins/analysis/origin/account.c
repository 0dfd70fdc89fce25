#include "plugins/analysis/origin/account.h"

#include "plugins/common/format.h"
#include "plugins/common/names.h"
#include "plugins/common/tensor.h"

#include <math.h>

enum {
    RANGE_ITEMS = 7,
    MOST_INPUTS_SHOWN = 8,
    LONGEST_ROW_READ = 1 << 20,
    NEAR_LIMIT = 8 /* Within this factor of a type's maximum. */
};

typedef struct {
    char *name;
    TspSummary summary;
    gboolean has_value; /* At the index of the output's first bad element. */
    double value;
} Input;

struct Account {
    const TspHost *host;
    const TspTensor *tensor;
    TspSummary summary;
    Role role;
    GArray *inputs;
    gboolean has_reference, has_masked_row, is_fill, overflowed, had_mask, is_error, was_patched;
    gboolean divided_by_zero, hit_pole, is_of_condition;
    double reference;
    GString *message;
    gsize bare_length; /* Without a remark. */
    uint64_t id;
};

/* The first NaN, or else the first infinity; -1 where the summary does not say. */
static int64_t
first_nonfinite(const TspSummary *summary)
{
    if (!(summary->parts & TSP_SUMMARY_POSITIONS))
        return -1;
    return summary->nan > 0       ? summary->first_nan
           : summary->pos_inf > 0 ? summary->first_pos_inf
                                  : summary->first_neg_inf;
}

gboolean
op_only_tests(const TspOp *op)
{
    static const char *const tests[] = {"isnan", "isinf", "isposinf", "isneginf", "isfinite", "eq",
                                        "ne",    "lt",    "le",       "gt",       "ge",       NULL};
    return names_is_one_of(op->name, tests);
}

gboolean
op_sums_products(const TspOp *op)
{
    static const char *const names[] = {"mm",
                                        "bmm",
                                        "addmm",
                                        "baddbmm",
                                        "matmul",
                                        "linear",
                                        "convolution",
                                        "conv1d",
                                        "conv2d",
                                        "conv3d",
                                        "batchnorm",
                                        "nativebatchnorm",
                                        "cudnnbatchnorm",
                                        "layernorm",
                                        "nativelayernorm",
                                        NULL};
    return (op->flags & TSP_OP_EAGER) && names_is_one_of(op->name, names);
}

static gboolean
has_zero(const Account *account, guint input)
{
    return input < account->inputs->len &&
           g_array_index(account->inputs, Input, input).summary.zero > 0;
}

/* For a framework's operators, of which we know the formulas. */
static void
find_reason(Account *account)
{
    static const char *const inverses[] = {"reciprocal", "rsqrt", "pow", "log", NULL};
    const TspOp *op = account->tensor->op;
    account->divided_by_zero =
        names_is_one_of(op->name, (const char *const[]){"div", NULL}) && has_zero(account, 1);
    account->hit_pole =
        account->divided_by_zero || (names_is_one_of(op->name, inverses) && has_zero(account, 0));
    account->overflowed |=
        op_sums_products(op) && account->summary.pos_inf + account->summary.neg_inf > 0;
}

static void
describe_value(Account *account, gboolean has_inputs)
{
    static const char *const openings[] = {
        " was born here: ",
        " was already in the input: ",
        " carried on: ",
        " swallowed: ",
        " is what the memory held, and it was never written: ",
        " is what the memory held, and this op left it unwritten: "};
    const TspSummary *summary = &account->summary;
    const char *value = summary->nan > 0 ? "NaN" : summary->pos_inf > 0 ? "+Inf" : "-Inf";
    g_autofree char *counts = format_nonfinite(summary);
    g_autofree char *name = tensor_element_name(account->tensor, -1);
    /* A tensor that has no place in a data flow cannot be said to have made the value. */
    if (account->tensor->memory_id != 0 || account->role != ROLE_ORIGIN || has_inputs)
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

static gboolean
has_shape_of(const TspView *a, const TspView *b)
{
    return a->ndim == b->ndim &&
           (a->ndim == 0 || memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0);
}

static gboolean
is_row_masked(const TspHost *host, const TspTensor *input, const TspSummary *summary,
              int64_t position)
{
    const TspView *view = &input->view;
    int64_t length = view->ndim > 0 ? view->shape[view->ndim - 1] : 1;
    if (summary->neg_inf == summary->count)
        return length > 1;
    if (length < 2 || length > LONGEST_ROW_READ || summary->neg_inf < (uint64_t)length ||
        !tensor_has_values(input))
        return FALSE;
    g_autofree double *row = g_new(double, length);
    gboolean is_masked =
        host->read(host, input, position - position % length, length, TSP_F64, row) == 0;
    for (int64_t i = 0; is_masked && i < length; i++)
        is_masked = row[i] == -INFINITY;
    return is_masked;
}

static gboolean
is_near_limit(const Account *account, const TspSummary *summary)
{
    double limit = account->host->dtype(account->tensor->view.dtype)->max / NEAR_LIMIT;
    return (summary->parts & TSP_SUMMARY_RANGE) &&
           (summary->max >= limit || summary->min <= -limit);
}

static void
describe_inputs(Account *account, const GPtrArray *inputs)
{
    const TspHost *host = account->host;
    int64_t position = first_nonfinite(&account->summary);
    for (guint i = 0; i < inputs->len; i++) {
        const TspTensor *tensor = inputs->pdata[i];
        const TspSummary *summary = tensor->summary;
        if (summary == NULL)
            continue;
        gboolean is_alike = position >= 0 && has_shape_of(&tensor->view, &account->tensor->view);
        Input input = {tensor_element_name(tensor, -1), *summary,
                       is_alike && tensor_has_values(tensor)};
        input.value = input.has_value ? tensor_element(host, tensor, position) : 0;
        account->has_masked_row |=
            is_alike && account->summary.nan > 0 && is_row_masked(host, tensor, summary, position);
        account->overflowed |= is_near_limit(account, summary);
        account->had_mask |= summary->min == -1e4 || summary->min == -1e9 ||
                             summary->min <= -0.99 * host->dtype(tensor->view.dtype)->max;
        g_array_append_val(account->inputs, input);
        if (account->inputs->len > MOST_INPUTS_SHOWN)
            continue;
        g_autofree char *range = format_range(summary);
        g_string_append_printf(account->message, "\ninput %s: %s", input.name, range);
        g_autofree char *strides =
            tensor->original_strides != NULL &&
                    !view_is_row_major(&(TspView){
                        .ndim = tensor->view.ndim, tensor->view.shape, tensor->original_strides})
                ? format_index(tensor->original_strides, tensor->view.ndim)
                : NULL;
        /* Many a kernel is wrong only for such arguments. */
        if (strides != NULL)
            g_string_append_printf(account->message, "; not contiguous, with the strides %s",
                                   strides);
        if (input.has_value)
            g_string_append_printf(account->message, "; at that index it is %s",
                                   format_real(input.value).text);
    }
    if (account->has_masked_row)
        g_string_append(account->message, "\nthat row is fully masked: all of its input is -Inf");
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
                         .tensor = host->keep(host, tensor, TSP_KEEP_SUMMARY),
                         .summary = *summary,
                         .role = role,
                         .inputs = g_array_new(FALSE, FALSE, sizeof(Input)),
                         .message = g_string_new(NULL)};
    gboolean has_inputs = inputs != NULL && inputs->len > 0;
    /* A program that reports no inputs may still have some, and then only a plain fill is one. */
    gboolean is_plain =
        (summary->parts & TSP_SUMMARY_SIGNS) && summary->negative + summary->positive == 0;
    account->is_fill = (role == ROLE_INPUT || (tensor->memory_id != 0 && !has_inputs)) &&
                       (is_plain || (tensor->op->flags & (TSP_OP_AMONG_UNSEEN | TSP_OP_EAGER)) !=
                                        TSP_OP_AMONG_UNSEEN);
    describe_value(account, has_inputs);
    if (role == ROLE_ORIGIN) {
        account->overflowed = is_near_limit(account, summary);
        if (has_inputs)
            describe_inputs(account, inputs);
        if (tensor->op->flags & TSP_OP_EAGER)
            find_reason(account);
        describe_reference(account, tensor);
    }
    account->bare_length = account->message->len;
    return account;
}

Account *
account_ref(Account *account)
{
    return account != NULL ? g_rc_box_acquire(account) : NULL;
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
    if (account != NULL)
        g_rc_box_release_full(account, account_clear);
}

Role
account_role(const Account *account)
{
    return account->role;
}

const TspOp *
account_op(const Account *account)
{
    return account->tensor->op;
}

gboolean
account_is_error(const Account *account)
{
    return account->is_error;
}

gboolean
account_is_fill(const Account *account)
{
    return account->is_fill;
}

gboolean
account_is_computed(const Account *account)
{
    const TspOp *op = account->tensor->op;
    /* What a collective gives may have been made on another rank. */
    return account->role == ROLE_ORIGIN && (op->flags & TSP_OP_EAGER) && op->group == NULL &&
           !account->is_fill && !account->had_mask && !account->is_of_condition;
}

void
account_note_condition(Account *account)
{
    account->is_of_condition = TRUE;
}

gboolean
account_is_of_condition(const Account *account)
{
    return account->is_of_condition;
}

gboolean
account_overflowed(const Account *account)
{
    return account->overflowed && !account->is_fill;
}

gboolean
account_may_have_overflowed(const Account *account)
{
    gboolean is_narrow = account->host->dtype(account->tensor->view.dtype)->max < 1e5;
    return !account->hit_pole &&
           (account->overflowed ||
            (is_narrow && account->summary.pos_inf + account->summary.neg_inf > 0));
}

gboolean
account_divided_by_zero(const Account *account)
{
    return account->divided_by_zero;
}

gboolean
account_overflowed_unmasked(const Account *account)
{
    return account_overflowed(account) && !account->had_mask;
}

gboolean
account_is_junk(const Account *account)
{
    return account->role == ROLE_ALLOCATED || account->role == ROLE_UNWRITTEN;
}

gboolean
account_is_total(const Account *account)
{
    const TspSummary *own = &account->summary;
    return own->nan + own->pos_inf + own->neg_inf == own->count;
}

gboolean
account_covers(const Account *account, const TspSummary *summary)
{
    const TspSummary *own = &account->summary;
    return summary->nan <= own->nan && summary->pos_inf <= own->pos_inf &&
           summary->neg_inf <= own->neg_inf &&
           (summary->count != own->count || summary->nan == 0 ||
            summary->first_nan >= own->first_nan);
}

gboolean
account_equals(const Account *account, const TspSummary *summary)
{
    const TspSummary *own = &account->summary;
    return summary->nan == own->nan && summary->pos_inf == own->pos_inf &&
           summary->neg_inf == own->neg_inf && summary->zero == own->zero &&
           (summary->mean == own->mean || isnan(own->mean));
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
        input->has_value ? (TspValue)TSP_REAL("value", input->value) : (TspValue)TSP_NONE("value"),
    };
    return (TspValue)TSP_MAP(NULL, memcpy(items, all, sizeof all), RANGE_ITEMS);
}

void
account_note_patch(Account *account)
{
    account->was_patched = TRUE;
}

gboolean
account_is_untouched(const Account *account)
{
    return account->role == ROLE_ALLOCATED && !account->was_patched;
}

uint64_t
account_report(Account *account, TspSeverity severity, uint64_t cause, const char *remark)
{
    static const char *const roles[] = {"origin",    "input",  "carrier",
                                        "swallowed", "origin", "origin"};
    if (account->id != 0 && (account->is_error || severity != TSP_ERROR))
        return account->id;
    g_string_truncate(account->message, account->bare_length);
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
        TSP_FLAG("masked_row", account->has_masked_row),
        TSP_LIST("inputs", inputs, input_count),
        account->has_reference ? (TspValue)TSP_REAL("reference", account->reference)
                               : (TspValue)TSP_NONE("reference"),
    };
    account->is_error = severity == TSP_ERROR;
    account->id =
        tensor_report(account->host, account->tensor, first_nonfinite(&account->summary),
                      (TspFinding){.kind = account_is_junk(account) ? "unwritten" : "nonfinite",
                                   .severity = severity,
                                   .cause = cause,
                                   .flags = TSP_FINDING_PROVISIONAL,
                                   .message = account->message->str,
                                   .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))});
    return account->id;
}
