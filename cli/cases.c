#include "cli/cases.h"

#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/wording.h"
#include "plugins/common/format.h"
#include "plugins/common/table.h"

#include <inttypes.h>

const TspFinding *
cases_first_fault(const TspResult *one)
{
    for (size_t i = 0; i < one->finding_count; i++) {
        if (finding_counts(one->findings[i]))
            return one->findings[i];
    }
    return NULL;
}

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
    const TspFinding *fault = cases_first_fault(one);
    g_autofree char *name = format_printable(one->case_name);
    g_autofree char *why = fault != NULL && fault->op != NULL ? finding_title(fault)
                           : fault != NULL
                               ? finding_gist(fault)
                               : finding_gist(&(TspFinding){.message = one->error ?: ""});
    table_add(table, format_real((double)one->case_number).text);
    table_add(table, skipped              ? "skipped"
                     : one->error != NULL ? "ERROR"
                     : fault != NULL      ? "FAILED"
                                          : "ok");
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
        if (shown == NULL && cases_first_fault(one) != NULL)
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
    if (result->case_count > 1)
        printf("%s%s%s: %" PRIu64 " of %s passed\n\n%s%s",
               terminal_style(passed < ran ? STYLE_BAD : STYLE_GOOD), verdict,
               terminal_style(STYLE_PLAIN), passed, format_count(ran, "case").text, rows,
               shown != NULL ? "\n" : "");
    if (shown == NULL)
        return;
    g_autofree char *name = format_printable(shown->case_name);
    printf("case %" PRId64 ": %s\n", shown->case_number, name);
    report_print(shown);
}
