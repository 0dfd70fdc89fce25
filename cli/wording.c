#include "cli/wording.h"

#include "plugins/common/format.h"

#include <inttypes.h>

gboolean
finding_counts(const TspFinding *finding)
{
    return finding->severity == TSP_ERROR || tsp_finding_is_gap(finding);
}

char *
finding_title(const TspFinding *finding)
{
    const TspOp *op = finding->op;
    GString *title = g_string_new(finding->kind);
    if (op == NULL)
        return g_string_free(title, FALSE);

    g_autofree char *name = format_op(op);
    g_string_append_printf(title, " in %s", name);
    if (op->step > 0 || op->launch != NULL)
        g_string_append_printf(title, ", step %" PRId64, op->step);
    if (op->rank > 0)
        g_string_append_printf(title, ", rank %" PRId64, op->rank);
    return g_string_free(title, FALSE);
}

char *
finding_gist(const TspFinding *finding)
{
    g_autofree char *line = g_strndup(finding->message, strcspn(finding->message, "\n"));
    return format_printable(line);
}

char *
result_tally(const TspResult *result)
{
    if (result->compiled_only)
        return g_strdup("every launch compiles and takes its arguments; nothing was run");
    Word checked = format_count(result->checked, "tensor");
    return result->unchecked > 0
               ? g_strdup_printf("%s checked, %" PRIu64 " not", checked.text, result->unchecked)
               : g_strdup_printf("%s checked", checked.text);
}

void
print_lines(FILE *stream, const char *first, const char *rest, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL && (**line != '\0' || line[1] != NULL); line++) {
        g_autofree char *printable = format_printable(g_strdelimit(*line, "\t\r", ' '));
        fprintf(stream, "%s%s\n", line == lines ? first : rest, printable);
    }
}
