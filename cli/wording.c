#include "cli/wording.h"

#include "lib/base/format.h"

#include <inttypes.h>

gboolean
finding_counts(const TspFinding *finding)
{
    return finding->severity == TSP_ERROR || tsp_finding_is_gap(finding);
}

const TspFinding *
result_first_fault(const TspResult *result)
{
    const TspFinding *gap = NULL;
    for (size_t i = 0; i < result->finding_count; i++) {
        const TspFinding *finding = result->findings[i];
        if (finding->severity == TSP_ERROR)
            return finding;
        if (gap == NULL && tsp_finding_is_gap(finding))
            gap = finding;
    }
    return gap;
}

char *
finding_place(const TspFinding *finding)
{
    const TspOp *op = finding->op;
    g_autofree char *name = format_op(op);
    GString *place = g_string_new(name);
    if (op->step > 0 || op->launch != NULL)
        g_string_append_printf(place, ", step %" PRId64, op->step);
    if (op->rank > 0)
        g_string_append_printf(place, ", rank %" PRId64, op->rank);
    return g_string_free(place, FALSE);
}

char *
finding_title(const TspFinding *finding)
{
    g_autofree char *kind = format_printable(finding->kind);
    g_autofree char *place = finding->op != NULL ? finding_place(finding) : NULL;
    return g_strconcat(kind, place != NULL ? " in " : NULL, place, NULL);
}

char *
finding_gist(const TspFinding *finding)
{
    g_autofree char *line = g_strndup(finding->message, strcspn(finding->message, "\n"));
    return format_printable(line);
}

char *
finding_label(const TspFinding *finding)
{
    if (!tsp_finding_is_gap(finding))
        return finding_title(finding);
    g_autofree char *title = finding_title(finding), *gist = finding_gist(finding);
    return g_strconcat(title, ": ", gist, NULL);
}

const char *
finding_beyond_label(const TspFinding *finding)
{
    const char *end = strchr(finding->message, '\n');
    return !tsp_finding_is_gap(finding) ? finding->message : end != NULL ? end + 1 : "";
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
