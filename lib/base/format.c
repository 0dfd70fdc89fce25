#include "lib/base/format.h"

#include <inttypes.h>
#include <math.h>

Word
format_digits(double number, int digits)
{
    Word word;
    char format[16];
    g_snprintf(format, sizeof format, "%%.%dg", digits);
    g_ascii_formatd(word.text, sizeof word.text, format, isnan(number) ? fabs(number) : number);
    return word;
}

Word
format_real(double number)
{
    return format_digits(number, 6);
}

Word
format_exactly(double number)
{
    Word word = format_digits(number, 15);
    for (int digits = 16; g_ascii_strtod(word.text, NULL) != number && digits <= 17; digits++)
        word = format_digits(number, digits);
    return word;
}

const char *
format_severity(TspSeverity severity)
{
    return severity == TSP_ERROR ? "error" : severity == TSP_WARNING ? "warning" : "note";
}

Word
format_count(uint64_t count, const char *noun)
{
    Word word;
    g_snprintf(word.text, sizeof word.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return word;
}

char *
format_index(const int64_t *index, int ndim)
{
    GString *text = g_string_new("[");
    for (int dim = 0; dim < ndim; dim++)
        g_string_append_printf(text, "%s%" PRId64, dim > 0 ? ", " : "", index[dim]);
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}

char *
format_position(const TspView *view, int64_t position)
{
    int64_t index[TSP_MAX_DIMS];
    tsp_view_index(view, position, index);
    return format_index(index, view->ndim);
}

char *
format_nonfinite(const TspSummary *summary)
{
    const uint64_t counts[] = {summary->nan, summary->pos_inf, summary->neg_inf};
    const char *const names[] = {"NaN", "+Inf", "-Inf"};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        if (counts[i] > 0)
            g_string_append_printf(text, "%s%" PRIu64 " %s", text->len > 0 ? ", " : "", counts[i],
                                   names[i]);
    }
    return g_string_free(text, FALSE);
}

char *
format_range(const TspSummary *summary)
{
    g_autofree char *nonfinite = format_nonfinite(summary);
    if (!(summary->parts & TSP_SUMMARY_RANGE) || isnan(summary->min))
        return g_strdup(*nonfinite != '\0' ? nonfinite : summary->count > 0 ? "unknown" : "empty");
    return g_strdup_printf("%s to %s%s%s", format_real(summary->min).text,
                           format_real(summary->max).text, *nonfinite != '\0' ? ", " : "",
                           nonfinite);
}

gboolean
format_is_unsafe(gunichar character)
{
    /* The separators of lines and paragraphs, and all of Unicode's Bidi_Control. */
    return g_unichar_iscntrl(character) || character == 0x61c || character == 0x200e ||
           character == 0x200f || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static char *
escape(const char *text, gssize length, gboolean keeps_layout)
{
    g_autofree char *valid = g_utf8_make_valid(text, length);
    GString *printable = g_string_new(NULL);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        gboolean is_layout = *at == '\n' || *at == '\t' || (*at == '\r' && at[1] == '\n');
        if (!format_is_unsafe(character) || (is_layout && keeps_layout))
            g_string_append_unichar(printable, character);
        else
            g_string_append_printf(printable, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
    }
    return g_string_free(printable, FALSE);
}

char *
format_printable(const char *text)
{
    return escape(text, -1, FALSE);
}

char *
format_for_terminal(const char *text, size_t size)
{
    return escape(text, (gssize)size, TRUE);
}

char *
format_op(const TspOp *op)
{
    g_autofree char *name = format_printable(op->name);
    return op->call > 0 ? g_strdup_printf("%s#%" PRId64, name, op->call) : g_steal_pointer(&name);
}

const char *
format_verdict(TspVerdict verdict)
{
    return verdict == TSP_VERDICT_CLEAN    ? "clean"
           : verdict == TSP_VERDICT_FAILED ? "failed"
                                           : "incomplete";
}
