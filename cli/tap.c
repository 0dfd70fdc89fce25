#include "cli/tap.h"

#include "cli/wording.h"
#include "lib/base/format.h"

/* In a test's line, "# TODO" or "# SKIP" within a name would turn a failure into a pass. */
static void
print_line(const char *start, const char *text)
{
    text = text ?: "";
    g_autofree char *line = g_strndup(text, strcspn(text, "\n"));
    g_autofree char *printable = format_printable(line);
    g_autoptr(GString) safe = g_string_new(printable);
    g_string_replace(safe, "#", "\\x23", 0);
    printf("%s%s\n", start, safe->str);
}

static void
print_test(gboolean passed, guint number, const char *subject, const char *outcome)
{
    g_autofree char *start = g_strdup_printf("%s %u - ", passed ? "ok" : "not ok", number);
    g_autofree char *name = format_printable(subject);
    g_autofree char *text = g_strdup_printf("%s: %s", name, outcome);
    print_line(start, text);
}

void
tap_print_result(const TspResult *result, const char *subject, gboolean skipped)
{
    for (size_t i = 0; i < result->notice_count; i++)
        print_lines(stdout, "# note: ", "#   ", result->notices[i]);
    if (skipped) {
        print_line("1..0 # SKIP ", result->error);
        return;
    }

    guint count = 0;
    for (size_t i = 0; i < result->finding_count; i++) {
        const TspFinding *finding = result->findings[i];
        g_autofree char *title = finding_title(finding);
        g_autofree char *gist = finding_gist(finding);
        if (finding_counts(finding)) {
            g_autofree char *label = finding_label(finding);
            print_test(FALSE, ++count, subject, label);
            print_lines(stdout, "#   ", "#   ", finding_beyond_label(finding));
        } else {
            printf("# %s: %s: %s\n", format_severity(finding->severity), title, gist);
        }
    }
    if (result->error != NULL) {
        print_line("Bail out! ", result->error);
        return;
    }
    g_autofree char *tally = result_tally(result);
    if (count == 0)
        print_test(TRUE, ++count, subject, tally);
    printf("1..%u\n", count);
}

void
tap_print_cases(const TspResult *result, gboolean skips_unavailable)
{
    printf("1..%zu\n", result->case_count);
    for (guint i = 0; i < result->case_count; i++) {
        const TspResult *one = result->cases[i];
        const TspFinding *fault = result_first_fault(one);
        g_autofree char *outcome = fault != NULL        ? finding_label(fault)
                                   : one->error != NULL ? g_strdup("could not run")
                                                        : result_tally(one);
        if (skips_unavailable && one->unavailable) {
            g_autofree char *start = g_strdup_printf("ok %u # SKIP ", i + 1);
            print_line(start, one->error);
            continue;
        }
        print_test(one->verdict == TSP_VERDICT_CLEAN, i + 1, one->case_name, outcome);
        print_lines(stdout, "#   ", "#   ", fault != NULL ? finding_beyond_label(fault) : one->error ?: "");
    }
    for (size_t i = 0; i < result->notice_count; i++)
        print_lines(stdout, "# note: ", "#   ", result->notices[i]);
}
