#include "cli/cases.h"

#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/wording.h"
#include "lib/base/format.h"
#include "lib/base/table.h"

#include <inttypes.h>

gboolean
cases_only_lack_devices(const TspResult *result)
{
    size_t unavailable = 0, errors = 0;
    for (size_t i = 0; i < result->case_count; i++) {
        unavailable += result->cases[i]->unavailable != 0;
        errors += result->cases[i]->error != NULL;
    }
    return unavailable > 0 && unavailable == errors;
}

static void
add_row(Table *table, const TspResult *one, gboolean skipped)
{
    const TspFinding *fault = result_first_fault(one);
    g_autofree char *name = format_printable(one->case_name);
    g_autofree char *why =
        fault != NULL && fault->op != NULL && !tsp_finding_is_gap(fault) ? finding_title(fault)
        : fault != NULL                                                  ? finding_gist(fault)
                        : finding_gist(&(TspFinding){.message = one->error ?: ""});
    table_add(table, format_real((double)one->case_number).text);
    table_add(table, skipped                              ? "skipped"
                     : one->error != NULL                 ? "ERROR"
                     : fault == NULL                      ? "ok"
                     : one->verdict == TSP_VERDICT_FAILED ? "FAILED"
                                                          : "INCOMPLETE");
    table_add(table, name);
    table_add(table, why);
}

void
cases_print(const TspResult *result, gboolean skips_unavailable)
{
    g_autoptr(Table) table = table_new("rlll");
    const TspResult *shown = NULL;
    uint64_t passed = 0, skipped = 0;
    for (size_t i = 0; i < result->case_count; i++) {
        const TspResult *one = result->cases[i];
        add_row(table, one, skips_unavailable && one->unavailable);
        skipped += skips_unavailable && one->unavailable;
        passed += one->verdict == TSP_VERDICT_CLEAN;
        /* A gap in an earlier case must not hide an error. */
        if (shown == NULL ? result_first_fault(one) != NULL
                          : one->verdict == TSP_VERDICT_FAILED && shown->verdict != one->verdict)
            shown = one;
    }
    if (result->case_count == 1)
        shown = result->cases[0];

    uint64_t ran = result->case_count - skipped;
    g_autofree char *verdict = g_ascii_strup(passed < ran ? format_verdict(result->verdict)
                                             : ran == 0   ? "skipped"
                                             : result->compiled_only ? "compiled"
                                                                     : "clean",
                                             -1);
    g_autofree char *rows = table_format(table, "  ");
    g_autoptr(GString) headline = g_string_new(NULL);
    g_string_printf(headline, "%" PRIu64 " of %s passed", passed, format_count(ran, "case").text);
    const TspFinding *fault = shown != NULL ? result_first_fault(shown) : NULL;
    if (fault != NULL && result->verdict == TSP_VERDICT_INCOMPLETE) {
        g_autofree char *cause = finding_gist(fault);
        g_string_append_printf(headline, "; in case %" PRId64 ", %s", shown->case_number, cause);
    }
    if (result->case_count > 1)
        printf("%s%s%s: %s\n\n%s%s", terminal_style(passed < ran ? STYLE_BAD : STYLE_GOOD), verdict,
               terminal_style(STYLE_PLAIN), headline->str, rows, shown != NULL ? "\n" : "");
    if (shown == NULL)
        return;
    g_autofree char *name = format_printable(shown->case_name);
    printf("case %" PRId64 ": %s\n", shown->case_number, name);
    report_print(shown);
}
