#include "plugins/analysis/compare/blame.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "plugins/analysis/compare/exceptions.h"
#include "plugins/analysis/compare/findings.h"
#include "plugins/analysis/compare/hidden-rounding.h"
#include "plugins/analysis/compare/pairing/alignment.h"

#include <math.h>

enum {
    MOST_NOTES = 10000
};

/* An op is taken to amplify if it could have made this much of its error from what came in. */
#define AMPLIFIED_SHARE 0.3
#define OVER_INHERITED_ERROR 30

/*
 * The error that came into an op: that of its paired inputs, or with none that of the previous
 * output.
 */
typedef struct {
    uint64_t op, parent;
    PairOutcome worst;
    gboolean has_inputs;
    const TspTensor *noisiest; /* Of the reference. */
    double error, error_l2;
} IncomingError;

struct Blame {
    const TspHost *host;
    NoiseModel model;
    IncomingError inputs, previous;
    uint64_t root;        /* The id of the finding on the latest fault. */
    GHashTable *patterns; /* Of the faults so far. */
    double faulty_error;
    uint64_t compared, estimated, notes, elements, finite;
    double worst_error, share_used, drift;
    const TspTensor *drifted;
    NoiseExceptions *exceptions;
    HiddenRounding *hidden;
    TspTolerance given;
    gboolean is_given;
};

Blame *
blame_new(const TspHost *host)
{
    return g_memdup2(&(Blame){host, .patterns = g_hash_table_new(g_str_hash, g_str_equal),
                              .exceptions = exceptions_new(host),
                              .hidden = hidden_rounding_new(host)},
                     sizeof(Blame));
}

void
blame_free(Blame *blame)
{
    blame->host->release(blame->inputs.noisiest);
    blame->host->release(blame->previous.noisiest);
    blame->host->release(blame->drifted);
    exceptions_free(blame->exceptions);
    hidden_rounding_free(blame->hidden);
    g_hash_table_unref(blame->patterns);
    g_free(blame);
}

static void
remember(Blame *blame, const Examination *examination)
{
    const TspHost *host = blame->host;
    const TensorPair *pair = &examination->pair;
    gboolean is_input = pair->actual->direction == TSP_INPUT;
    IncomingError *incoming = is_input ? &blame->inputs : &blame->previous;
    if (!is_input || incoming->op != pair->actual->op->id) {
        host->release(incoming->noisiest);
        *incoming =
            (IncomingError){pair->actual->op->id, pair->actual->op->parent, .has_inputs = is_input};
    }
    incoming->worst = MAX(incoming->worst, examination->outcome);
    if (examination->outcome == OUTCOME_WRONG || !(examination->stats.error > incoming->error))
        return;
    host->release(incoming->noisiest);
    incoming->noisiest = host->keep(host, pair->reference, TSP_KEEP_VALUES);
    incoming->error = examination->stats.error;
    incoming->error_l2 = pair->comparison.error_l2;
}

static const IncomingError *
incoming_of(const Blame *blame, const TspTensor *tensor)
{
    return tensor->direction == TSP_OUTPUT && blame->inputs.op == tensor->op->id ? &blame->inputs
                                                                                 : &blame->previous;
}

/* Taking away a mean, or an exponential, turns a small relative error into a large one. */
static gboolean
could_amplify(const Blame *blame, const Examination *examination)
{
    const TspHost *host = blame->host;
    const TensorPair *pair = &examination->pair;
    const IncomingError *incoming = incoming_of(blame, pair->actual);
    if (examination->is_exact || examination->has_baseline || incoming->noisiest == NULL ||
        (examination->check.signs & SIGN_NONFINITE) || pair->actual->direction == TSP_INPUT)
        return FALSE;
    const TspSummary *before = host->summary(host, incoming->noisiest, TSP_SUMMARY_STD);
    const TspSummary *own = host->summary(host, pair->reference, TSP_SUMMARY_RANGE);
    if (before == NULL || own == NULL)
        return FALSE;
    double absolute = incoming->error_l2 / sqrt((double)before->count);
    double reach = MAX(before->std > 0 ? absolute / before->std : 0,
                       own->min >= 0 && own->max <= 1 ? absolute : 0);
    return reach >= AMPLIFIED_SHARE * examination->stats.error && reach > 3 * incoming->error;
}

static gboolean
is_independent(const Blame *blame, const Examination *examination, const MismatchPattern *pattern)
{
    const TspTensor *tensor = examination->pair.actual;
    const IncomingError *incoming = incoming_of(blame, tensor);
    /* An inherited error often shows in few elements, or overflows. */
    gboolean is_distinct = pattern->sentence != NULL && !g_str_equal(pattern->name, "sparse") &&
                           (pattern->is_inevitable || !g_str_equal(pattern->name, "overflow"));
    if (blame->root == 0)
        return TRUE;
    /* A single operator can give an inherited error any pattern, so only its inputs tell. */
    if (tensor->op->flags & TSP_OP_EAGER)
        return incoming->has_inputs && incoming->worst == OUTCOME_CLOSE;
    if (tensor->direction == TSP_INPUT)
        return is_distinct && !g_hash_table_contains(blame->patterns, pattern->name);
    if (incoming->has_inputs)
        return !(blame->previous.worst == OUTCOME_WRONG &&
                 blame->previous.parent == tensor->op->id) &&
               (is_distinct || incoming->error <= examination->stats.error / OVER_INHERITED_ERROR);
    if (incoming->worst == OUTCOME_CLOSE)
        return pattern->sentence != NULL ||
               examination->stats.error > OVER_INHERITED_ERROR * blame->faulty_error;
    return is_distinct && (incoming->worst != OUTCOME_WRONG ||
                           !g_hash_table_contains(blame->patterns, pattern->name));
}

static void
describe_noise(const Examination *examination, GString *remarks)
{
    const NoiseCheck *check = &examination->check;
    const char *measure =
        examination->has_baseline ? "the baseline" : "rounding and the tensors before it";
    if (examination->pair.is_estimate && (check->signs & SIGN_ZEROS))
        g_string_append_printf(remarks,
                               "\nit has %s that the reference lacks, which would cause that",
                               format_count(examination->stats.extra_zeros, "zero").text);
    if (check->signs & SIGN_JUMP)
        g_string_append_printf(
            remarks, "\nby %s, the relative L2 error should be about %s, and at most %s", measure,
            format_digits(check->expected, 2).text, format_digits(check->allowed, 2).text);
    else if (!(check->signs & SIGN_NONFINITE))
        g_string_append_printf(
            remarks, "\nby %s, noise of about %s is expected here, but this error is not random",
            measure, format_digits(check->expected, 2).text);
}

static void
describe_certainty(const Match *match, const Examination *examination, GString *remarks)
{
    g_autofree char *label = pairing_label(match->reference);
    g_autofree char *partner = format_printable(label);
    if (match->method >= PAIRED_BY_VALUE)
        g_string_append_printf(remarks, "\nit was paired with %s by %s, with %s confidence",
                               partner, match->method == PAIRED_BY_VALUE ? "value" : "position",
                               match->method == PAIRED_BY_VALUE ? "medium" : "low");
    g_autofree char *reader = format_printable(match->actual->op->name);
    if (match->maker != NULL)
        g_string_append_printf(remarks,
                               "\nthis is an input of %s, which the compiled code made; record "
                               "with TORCHDYNAMO_DISABLE=1 to see each op",
                               reader);
    else if (match->actual->direction == TSP_INPUT)
        g_string_append(remarks, "\nthis is an input, so the error was made before this op");
    else if (!examination->has_baseline && !match->is_alone)
        g_string_append(remarks, "\nthis op is a suspect: only a replay or a --baseline can prove "
                                 "that it made the error");
    else if (!examination->has_baseline && !examination->is_exact &&
             (examination->check.signs & SIGN_JUMP))
        g_string_append(
            remarks, "\nif more is expected, give --baseline, --precision, or --rtol and --atol");
}

static int
report_amplifier(Blame *blame, const Match *match, const Examination *examination, double error_in)
{
    double error = examination->stats.error;
    g_autofree char *name = tensor_element_name(match->actual, -1);
    g_autofree char *message = g_strdup_printf(
        "%s has a relative L2 error of %s, %s times the %s that came in\n%s", name,
        format_digits(error, 3).text, format_digits(error / error_in, 3).text,
        format_digits(error_in, 2).text,
        examination->has_baseline
            ? "the baseline does the same, so this op amplifies earlier rounding and adds no error"
            : "this op is only a suspect: it may well amplify earlier rounding, and add no error");
    const TspValue details[] = {
        TSP_TEXT("role", "amplifier"), TSP_REAL("amplification", error / error_in),
        TSP_TEXT("certainty", examination->has_baseline ? "proven" : "suspect"),
        TSP_TEXT("pattern", "unexplained")};
    Wording wording = {.severity = examination->has_baseline ? TSP_NOTE : TSP_WARNING,
                       .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    blame->notes++;
    return findings_plain(&examination->pair, message, &wording) != 0 ? 0 : -1;
}

static int
report_carrier(Blame *blame, const Examination *examination)
{
    if (blame->notes++ >= MOST_NOTES) {
        blame->host->notice(blame->host, "only the first %d consequences are listed", MOST_NOTES);
        return 0;
    }
    const TensorPair *pair = &examination->pair;
    g_autofree char *name = tensor_element_name(pair->actual, -1);
    g_autofree char *message =
        examination->stats.nonfinite > 0
            ? g_strdup_printf("error carried on: %s differs in being finite", name)
            : g_strdup_printf("error carried on: %s has a relative L2 error of %s", name,
                              format_digits(pair->comparison.relative_l2, 3).text);
    const TspValue details[] = {TSP_TEXT("role", "carrier"), TSP_TEXT("pattern", "unexplained")};
    Wording wording = {.cause = blame->root,
                       .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    return findings_plain(pair, message, &wording) != 0 ? 0 : -1;
}

static int
report_wrong(Blame *blame, const Match *match, Examination *examination)
{
    TensorPair *pair = &examination->pair;
    const IncomingError *incoming = incoming_of(blame, pair->actual);
    gboolean is_carrier =
        blame->root != 0 && incoming->has_inputs && incoming->worst == OUTCOME_WRONG;
    g_auto(MismatchPattern) pattern =
        is_carrier ? (MismatchPattern){.name = "unexplained"} : examine_pattern(examination);
    if (blame->root == 0 && pattern.sentence == NULL && could_amplify(blame, examination)) {
        examination->outcome = OUTCOME_NOISY;
        return report_amplifier(blame, match, examination, incoming->error);
    }
    gboolean is_own = !is_carrier && is_independent(blame, examination, &pattern);
    blame->faulty_error = fmax(blame->faulty_error, examination->stats.error);
    if (!is_own)
        return report_carrier(blame, examination);

    g_autoptr(GString) remarks = g_string_new(NULL);
    if (!examination->is_exact)
        describe_noise(examination, remarks);
    describe_certainty(match, examination, remarks);
    if (pair_coarser_type(pair)->size == 1 && pair_is_real(pair) &&
        (pattern.number.real == 2 || pattern.number.real == 0.5) &&
        g_str_equal(pattern.name, "scaled"))
        g_string_append(remarks, "\nthe same 8 bits are worth half as much in an fnuz type, so one "
                                 "may be taken for the other");
    pair->op = match->maker ?: pair->op;
    const TspValue details[] = {
        TSP_TEXT("role", match->actual->direction == TSP_INPUT && match->maker == NULL ? "input"
                                                                                       : "origin"),
        TSP_TEXT("direction", tensor_direction_name(match->actual)),
        TSP_TEXT("certainty", examination->has_baseline || match->is_alone ? "proven" : "suspect"),
        TSP_FLAG("estimate", pair->is_estimate),
    };
    Wording wording = {.basis = "stored",
                       .pattern = &pattern,
                       .remarks = remarks->str,
                       .states_rule = examination->is_exact,
                       .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    const TspComparison *found = &pair->comparison;
    int64_t position = found->outside > 0 ? found->first_outside : found->max_abs.position;
    blame->root = findings_worded(pair, position, &wording);
    g_hash_table_add(blame->patterns, (char *)pattern.name);
    return blame->root != 0 ? 0 : -1;
}

/* NaN on both sides is no mismatch, but the user should hear of it. */
static int
mention_shared_nan(const TensorPair *pair)
{
    g_autofree char *name = tensor_element_name(pair->actual, -1);
    g_autofree char *message =
        g_strdup_printf("%s and its reference are both NaN in %s", name,
                        format_count(pair->comparison.both_nan, "element").text);
    TspFinding finding = {
        .kind = "nonfinite", .severity = TSP_WARNING, .message = message, .op = pair->op};
    return tensor_report(pair->host, pair->actual, -1, finding) != 0 ? 0 : -1;
}

static int
accept_healthy(Blame *blame, const Match *match, const Examination *examination)
{
    const TspHost *host = blame->host;
    const TensorPair *pair = &examination->pair;
    const ErrorStats *stats = &examination->stats;
    const IncomingError *incoming = incoming_of(blame, pair->actual);
    blame->worst_error = fmax(blame->worst_error, stats->error);
    exceptions_note(blame->exceptions, examination);
    if (!pair->is_automatic && pair_is_real(pair)) {
        blame->is_given = TRUE;
        blame->given = pair->tolerance;
        blame->share_used = examine_share_used(pair, blame->share_used);
    }
    if (examination->has_baseline && incoming->error > 0 && blame->notes < MOST_NOTES &&
        noise_model_check(&blame->model, pair, stats, NULL).signs & SIGN_JUMP &&
        report_amplifier(blame, match, examination, incoming->error) < 0)
        return -1;
    hidden_rounding_note(blame->hidden, examination);
    if (!examination->is_exact)
        noise_model_add(&blame->model, pair, stats);
    if (!examination->is_exact && !examination->has_baseline &&
        examination->outcome == OUTCOME_NOISY &&
        stats->error > noise_model_drift_limit(&blame->model)) {
        blame->drift = MAX(blame->drift, stats->error);
        blame->drifted = blame->drifted ?: host->keep(host, pair->actual, TSP_KEEP_SUMMARY);
    }
    return pair->comparison.both_nan > 0 ? mention_shared_nan(pair) : 0;
}

static gboolean
is_damaged(const TspTensor *tensor)
{
    return g_strcmp0(tensor->original_dtype, "unreadable") == 0;
}

/* NULL if the tensor has neither values nor such counts. */
static const TspSummary *
nonfinite_counts(const TspHost *host, const TspTensor *tensor)
{
    const TspSummary *summary = tensor_has_values(tensor)
                                    ? host->summary(host, tensor, TSP_SUMMARY_NONFINITE)
                                    : tensor->summary;
    return summary != NULL && (summary->parts & TSP_SUMMARY_NONFINITE) ? summary : NULL;
}

/* A dump's statistics may pass over NaN, and so agree whatever the tensors hold. */
static gboolean
may_hide_nan(const TensorPair *pair)
{
    if (!pair->is_estimate || !tensor_holds_floats(pair->host, pair->actual))
        return FALSE;
    const TspSummary *own = nonfinite_counts(pair->host, pair->actual);
    return own == NULL || (own->nan > 0 && nonfinite_counts(pair->host, pair->reference) == NULL);
}

static CompareStatus
status_of(const TensorPair *pair)
{
    if (pair->comparison.count > 0 && pair->comparison.finite == 0)
        return STATUS_NOT_FINITE;
    return may_hide_nan(pair) ? STATUS_MAY_HIDE_NAN : STATUS_COMPARED;
}

int
blame_see(Blame *blame, const Match *match, MatchResult *result)
{
    const TspHost *host = blame->host;
    const TspTensor *reference = match->reference, *actual = match->actual;
    Examination examination = {{host, reference, actual, .op = match->op}};
    const TensorPair *pair = &examination.pair;
    *result = (MatchResult){STATUS_UNPAIRED, NAN};
    gboolean is_opaque = reference->view.dtype == TSP_OPAQUE || actual->view.dtype == TSP_OPAQUE;
    /* A source has reported a damaged one already, and its real type is unknown. */
    gboolean types_differ = is_opaque && reference->view.dtype != actual->view.dtype &&
                            !is_damaged(reference) && !is_damaged(actual);
    gboolean is_uninitialized =
        ((reference->flags | actual->flags) & TSP_TENSOR_UNINITIALIZED) != 0;
    gboolean fits = match->is_tentative
                        ? tsp_view_count(&reference->view) == tsp_view_count(&actual->view)
                        : shapes_agree(&reference->view, &actual->view);
    if (types_differ || (!is_opaque && !fits)) {
        if (match->is_tentative)
            return 0;
        result->status = STATUS_COMPARED;
        blame->compared++;
        blame->root = types_differ ? findings_types_differ(pair)
                                   : findings_shapes_differ(pair, blame->model.error);
        examination.outcome = OUTCOME_WRONG;
        remember(blame, &examination);
        return blame->root != 0 ? 0 : -1;
    }
    if (!is_opaque && !is_uninitialized)
        examine(&examination, match->baseline, &blame->model);
    if (examination.outcome == OUTCOME_UNKNOWN) {
        if (!is_uninitialized && (is_opaque || pair->is_estimate))
            host->notice(host, "%s was not compared: a side has no numbers for it that would tell",
                         actual->name);
        host->skip(host, actual);
        result->status = is_uninitialized ? STATUS_UNINITIALIZED : STATUS_NO_NUMBERS;
        return 0;
    }

    if (match->is_tentative && examination.outcome == OUTCOME_WRONG)
        return 0;
    if (blame->root == 0)
        hidden_rounding_check(blame->hidden, &examination, match->is_from_compiled, &blame->model);
    if (blame->root == 0)
        exceptions_apply(blame->exceptions, &examination);
    blame->compared++;
    blame->estimated += pair->is_estimate;
    const TspComparison *found = &pair->comparison;
    blame->finite += found->finite;
    blame->elements += found->count;
    *result = (MatchResult){status_of(pair), found->relative_l2};
    int status = findings_measure(pair, pair->is_estimate ? "estimated" : "stored");
    if (status == 0 && examination.outcome == OUTCOME_WRONG)
        status = report_wrong(blame, match, &examination);
    if (status == 0 && examination.outcome != OUTCOME_WRONG)
        status = accept_healthy(blame, match, &examination);
    remember(blame, &examination);
    return status;
}

static int
report_drift(const Blame *blame)
{
    g_autofree char *name = tensor_element_name(blame->drifted, -1);
    g_autofree char *message = g_strdup_printf(
        "the runs drift apart from %s on, to a relative L2 error of %s; give a --baseline\nno op "
        "stands out, but a fault could hide in that; a baseline is a trusted run in the same "
        "precision",
        name, format_digits(blame->drift, 2).text);
    const TspValue details[] = {TSP_TEXT("reason", "drift"), TSP_REAL("drift", blame->drift)};
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    return tensor_report(blame->host, blame->drifted, -1, finding) != 0 ? 0 : -1;
}

static int
report_nothing_finite(const TspHost *host)
{
    const TspValue reason = TSP_TEXT("reason", "nonfinite");
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = "no finite value was compared, only NaN and Inf; `tenspect "
                                     "check` finds their origin",
                          .details = TSP_MAP(NULL, &reason, 1)};
    return host->report(host, &finding) != 0 ? 0 : -1;
}

gboolean
blame_rules_out_clean(const Blame *blame)
{
    return blame->root != 0 || blame->compared == 0 || (blame->finite == 0 && blame->elements > 0);
}

int
blame_finish(Blame *blame, const char *reference_path)
{
    const TspHost *host = blame->host;
    if (blame->compared == 0)
        return host->fail(host,
                          "nothing was compared: no tensor has a readable partner in %s; --map "
                          "pairs those that have other names",
                          reference_path);
    if (blame->estimated > 0)
        host->notice(
            host,
            "this is an estimate: %s had only summaries, in which a few wrong elements can hide",
            format_count(blame->estimated, "tensor").text);
    if (blame->root != 0)
        return 0;
    if (blame->finite == 0 && blame->elements > 0)
        return report_nothing_finite(host);
    if (exceptions_report(blame->exceptions) < 0 || hidden_rounding_report(blame->hidden) < 0)
        return -1;
    host->print(host, "compared %s with the reference; the largest relative L2 error is %s\n",
                format_count(blame->compared, "tensor").text,
                format_digits(blame->worst_error, 2).text);
    if (blame->is_given) {
        const TspValue rule[] = {TSP_REAL("atol", blame->given.atol),
                                 TSP_REAL("rtol", blame->given.rtol),
                                 TSP_REAL("share_used", blame->share_used)};
        host->row(host, "tolerance", &(TspValue)TSP_MAP(NULL, rule, G_N_ELEMENTS(rule)));
        host->print(
            host,
            "allowed: |new - reference| <= atol + rtol x |reference|, with atol %s and rtol %s; "
            "the worst element uses %s%% of that\n",
            format_digits(blame->given.atol, 3).text, format_digits(blame->given.rtol, 3).text,
            format_digits(100 * blame->share_used, 3).text);
    }
    return blame->drifted != NULL ? report_drift(blame) : 0;
}
