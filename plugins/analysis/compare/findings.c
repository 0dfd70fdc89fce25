#include "plugins/analysis/compare/findings.h"

#include "lib/analysis/tensor.h"
#include "lib/analysis/verification.h"
#include "lib/base/format.h"
#include "plugins/analysis/compare/tolerance.h"

#include <inttypes.h>
#include <math.h>

static void
add(GArray *details, TspValue value)
{
    g_array_append_val(details, value);
}

/* What is undefined, such as the correlation with a constant, is null. */
static void
add_metric(GArray *details, const char *key, double number)
{
    add(details, isnan(number) ? (TspValue)TSP_NONE(key) : (TspValue)TSP_REAL(key, number));
}

static GArray *
list_metrics(const TensorPair *pair, const char *basis)
{
    const TspComparison *found = &pair->comparison;
    GArray *details = g_array_new(FALSE, FALSE, sizeof(TspValue));
    add(details, (TspValue)TSP_TEXT("basis", basis));
    add(details, (TspValue)TSP_INT("count", found->outside));
    add(details, (TspValue)TSP_INT("elements", found->count));
    add(details, (TspValue)TSP_INT("nan_differs", found->nan_differs));
    add(details, (TspValue)TSP_INT("inf_differs", found->inf_differs));
    add_metric(details, "rtol", pair->tolerance.rtol);
    add_metric(details, "atol", pair->tolerance.atol);
    add_metric(details, "max_abs", found->max_abs.value);
    add_metric(details, "max_rel", found->max_rel.value);
    add_metric(details, "max_ulp", found->max_ulp.value);
    add_metric(details, "relative_l2", found->relative_l2);
    add_metric(details, "cosine", found->cosine);
    add_metric(details, "pcc", found->pcc);
    add_metric(details, "slope", found->slope);
    add_metric(details, "intercept", found->offset);
    return details;
}

static TspValue
as_map(const GArray *details)
{
    return (TspValue)TSP_MAP(NULL, (const TspValue *)(void *)details->data, details->len);
}

static void
add_scores(GArray *details, const TspVerifyRule *rule, const TspVerification *found)
{
    add(details, (TspValue)TSP_FLAG("failed", found->failed));
    add_metric(details, "score", found->score);
    add_metric(details, "gain", found->gain);
    add_metric(details, "roundoff", rule->roundoff);
}

static int
emit_error(const TensorPair *pair, const GArray *values)
{
    TspMeasurement measurement = {.name = "error",
                                  .tensor = pair->actual->name,
                                  .values = as_map(values),
                                  .actual = pair->actual,
                                  .reference = pair->reference};
    TspEvent event = {TSP_EVENT_MEASUREMENT, .op = pair->actual->op, .measurement = &measurement};
    return pair->host->emit(pair->host, &event);
}

int
findings_measure(const TensorPair *pair, const char *basis)
{
    g_autoptr(GArray) values = list_metrics(pair, basis);
    return emit_error(pair, values);
}

int
findings_measure_verified(const TensorPair *pair, const TspVerifyRule *rule,
                          const TspVerification *found)
{
    TensorPair judged = *pair;
    judged.comparison.outside = found->outside;
    g_autoptr(GArray) values = list_metrics(&judged, "isolated");
    add_scores(values, rule, found);
    return emit_error(pair, values);
}

static void
describe_element(const TensorPair *pair, int64_t position, GString *message)
{
    g_autofree char *name = tensor_element_name(pair->actual, position);
    g_autofree char *actual = tensor_format_element(pair->host, pair->actual, position, 9);
    g_autofree char *reference = tensor_format_element(pair->host, pair->reference, position, 9);
    if (g_str_equal(actual, reference)) {
        g_free(actual);
        g_free(reference);
        actual = tensor_format_element(pair->host, pair->actual, position, 17);
        reference = tensor_format_element(pair->host, pair->reference, position, 17);
    }
    g_string_append_printf(message, "\n%s is %s, and the reference is %s", name, actual, reference);
}

static void
describe_metrics(const TensorPair *pair, GString *message)
{
    const TspComparison *found = &pair->comparison;
    if (found->max_abs.position >= 0) {
        g_autofree char *index = format_position(&pair->actual->view, found->max_abs.position);
        g_string_append_printf(message, "\nlargest error %s at %s, relative L2 error %s, PCC %s",
                               format_digits(found->max_abs.value, 3).text, index,
                               format_digits(found->relative_l2, 3).text,
                               isnan(found->pcc) ? "undefined" : format_real(found->pcc).text);
    }
}

static void
describe_rule(const TensorPair *pair, GString *message)
{
    g_string_append_printf(
        message, "\nallowed: |error| <= %s + %s x |reference|%s",
        format_digits(pair->tolerance.atol, 3).text, format_digits(pair->tolerance.rtol, 3).text,
        pair->is_automatic ? " (the default; set rtol and atol if more is expected)" : "");
}

static uint64_t
report(const TensorPair *pair, int64_t position, TspSeverity severity, uint64_t cause,
       const char *message, const GArray *details)
{
    return tensor_report(pair->host, pair->actual, position,
                         (TspFinding){.kind = "mismatch",
                                      .op = pair->op,
                                      .severity = severity,
                                      .cause = cause,
                                      .message = message,
                                      .details = as_map(details)});
}

static GString *
describe_difference(const TensorPair *pair, const Wording *wording)
{
    const TspComparison *found = &pair->comparison;
    const MismatchPattern *pattern = wording->pattern;
    g_autofree char *name = tensor_element_name(pair->actual, -1);
    const char *golden = tsp_value_get(&pair->actual->attributes, "expect")->text;
    GString *message = g_string_new(NULL);
    g_string_printf(message, "%s differs from %s%s", name,
                    g_str_equal(wording->basis, "expected") ? golden : "the reference",
                    g_str_equal(wording->basis, "isolated") ? " on the same inputs" : "");
    if (found->outside > 0 && !pair->is_estimate && pattern->number.key == NULL)
        g_string_append_printf(message, " in %" PRIu64 " of %s", found->outside,
                               format_count(found->count, "element").text);
    if (pattern->sentence != NULL)
        g_string_append_printf(message, ": %s", pattern->sentence);
    if (pattern->region != NULL && found->outside > 1 &&
        (pattern->sentence == NULL || g_str_equal(pattern->name, "sparse")))
        g_string_append_printf(message, ", within %s", pattern->region);
    return message;
}

uint64_t
findings_worded(const TensorPair *pair, int64_t position, const Wording *wording)
{
    const TspComparison *found = &pair->comparison;
    const MismatchPattern *pattern = wording->pattern;
    g_autoptr(GString) message = describe_difference(pair, wording);
    g_autoptr(GArray) details = list_metrics(pair, wording->basis);
    add(details, (TspValue)TSP_TEXT("pattern", pattern->name));
    add(details, (TspValue)TSP_TEXT("region", pattern->region));
    if (pattern->number.key != NULL)
        add(details, pattern->number);
    if (pair->is_estimate && found->nan_differs + found->inf_differs > 0) {
        g_string_append_printf(message,
                               "\nby their summaries, the counts of NaN and Inf differ by %" PRIu64,
                               found->nan_differs + found->inf_differs);
    } else if (pair->is_estimate) {
        g_string_append_printf(message, "\nan estimate from summaries: relative L2 error %s",
                               format_digits(found->relative_l2, 2).text);
    } else if (position >= 0) {
        describe_element(pair, position, message);
        describe_metrics(pair, message);
        add(details,
            (TspValue)TSP_REAL("actual", tensor_element(pair->host, pair->actual, position)));
        add(details,
            (TspValue)TSP_REAL("reference", tensor_element(pair->host, pair->reference, position)));
    }
    if (wording->states_rule)
        describe_rule(pair, message);
    g_string_append(message, wording->remarks ?: "");
    g_array_append_vals(details, wording->details.items, wording->details.count);
    return report(pair, position, wording->severity, wording->cause, message->str, details);
}

uint64_t
findings_plain(const TensorPair *pair, const char *message, const Wording *wording)
{
    g_autoptr(GArray) details = list_metrics(pair, "stored");
    g_array_append_vals(details, wording->details.items, wording->details.count);
    return report(pair, pair->comparison.first_outside, wording->severity, wording->cause, message,
                  details);
}

uint64_t
findings_mismatch(const TensorPair *pair, const char *basis, int64_t position, uint64_t cause)
{
    TensorPair copy = *pair;
    g_auto(MismatchPattern) pattern = pattern_find(&copy);
    return findings_worded(pair, position,
                           &(Wording){basis, &pattern, .cause = cause, .states_rule = TRUE});
}

uint64_t
findings_verified(const TensorPair *pair, const TspVerifyRule *rule, const TspVerification *found,
                  uint64_t cause)
{
    int64_t position = -1;
    g_auto(MismatchPattern) pattern =
        verification_pattern(pair->host, pair->actual, rule, found, &position);
    /* The first element is that of the judge only where the pair's tolerance picks the same. */
    if (found->outside > 0 && pair->comparison.outside == found->outside &&
        !(found->failed & TSP_TEST_UNCHANGED))
        position = pair->comparison.first_outside;
    TensorPair judged = *pair;
    judged.comparison.outside = found->outside;
    g_autofree char *remarks =
        found->allowed > 0
            ? g_strdup_printf("\nrounding explains an error of about %s; set rtol and atol if more "
                              "is expected",
                              format_digits(found->allowed, 2).text)
            : NULL;
    g_autoptr(GArray) details = g_array_new(FALSE, FALSE, sizeof(TspValue));
    add_scores(details, rule, found);
    return findings_worded(&judged, position,
                           &(Wording){"isolated", &pattern, .cause = cause, .remarks = remarks,
                                      .details = as_map(details)});
}

uint64_t
findings_types_differ(const TensorPair *pair)
{
    g_autofree char *name = tensor_element_name(pair->actual, -1);
    g_autofree char *message = g_strdup_printf(
        "%s is %s, and the reference is %s", name,
        pair->actual->original_dtype ?: tensor_dtype_name(pair->host, pair->actual),
        pair->reference->original_dtype ?: tensor_dtype_name(pair->host, pair->reference));
    g_autoptr(GArray) details = g_array_new(FALSE, FALSE, sizeof(TspValue));
    add(details, (TspValue)TSP_TEXT("pattern", "unexplained"));
    return report(pair, -1, TSP_ERROR, 0, message, details);
}

uint64_t
findings_shapes_differ(const TensorPair *pair, double noise)
{
    const TspView *actual = &pair->actual->view, *reference = &pair->reference->view;
    g_autofree char *name = tensor_element_name(pair->actual, -1);
    g_autofree char *actual_shape = format_index(actual->shape, actual->ndim);
    g_autofree char *reference_shape = format_index(reference->shape, reference->ndim);
    TensorPair turned = *pair;
    turned.is_estimate = !tensor_has_values(pair->reference) || !tensor_has_values(pair->actual);
    tolerance_choose(&turned);
    turned.noise =
        turned.is_automatic && pair_is_real(pair) ? MAX(3 * noise, 2 * turned.tolerance.rtol) : 0;
    turned.comparison.relative_l2 = 1;
    gboolean transposed = pattern_is_transposed(&turned);
    g_autofree char *message =
        g_strdup_printf("%s has the shape %s, and the reference has %s%s", name, actual_shape,
                        reference_shape, transposed ? ": it is the reference, transposed" : "");

    g_autoptr(GArray) details = g_array_new(FALSE, FALSE, sizeof(TspValue));
    add(details, (TspValue)TSP_TEXT("pattern", transposed ? "transposed" : "unexplained"));
    add(details, (TspValue)TSP_TEXT("shape", actual_shape));
    add(details, (TspValue)TSP_TEXT("reference_shape", reference_shape));
    return report(pair, -1, TSP_ERROR, 0, message, details);
}

uint64_t
findings_drift(const TensorPair *accumulated, uint64_t cause, double error_in)
{
    const TspComparison *found = &accumulated->comparison;
    g_autofree char *name = tensor_element_name(accumulated->actual, -1);
    g_autoptr(GString) message = g_string_new(NULL);
    g_string_printf(message, "%s: %s is off in %" PRIu64 " of %s",
                    cause != 0 ? "error carried on" : "earlier rounding amplified", name,
                    found->outside, format_count(found->count, "element").text);
    if (found->relative_l2 > 0)
        g_string_append_printf(message, ", relative L2 error %s",
                               format_digits(found->relative_l2, 3).text);
    if (cause == 0 && error_in > 0)
        g_string_append_printf(message, ", up from %s", format_digits(error_in, 3).text);
    g_string_append(message, "\non its own inputs this op agrees with the reference");

    g_autoptr(GArray) details = list_metrics(accumulated, "accumulated");
    add(details, (TspValue)TSP_TEXT("pattern", "unexplained"));
    add(details, (TspValue)TSP_TEXT("role", cause != 0 ? "carrier" : "amplifier"));
    return report(accumulated, found->first_outside, TSP_NOTE, cause, message->str, details);
}
