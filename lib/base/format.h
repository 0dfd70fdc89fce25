/* Numbers, shapes and summaries as people read them, whatever the locale. */
#pragma once

#include <glib.h>
#include <tenspect/result.h>

/* Returned by value, so that `format_real(x).text` needs no freeing. */
typedef struct {
    char text[48];
} Word;

/* Six significant digits, or "nan", "inf" or "-inf". */
Word format_real(double number);
Word format_digits(double number, int digits);
/* With the fewest digits that read back as the same number. */
Word format_exactly(double number);
const char *format_severity(TspSeverity severity);
const char *format_verdict(TspVerdict verdict);
/* "1 element", "3 elements" */
Word format_count(uint64_t count, const char *noun);

/* "[2, 3]" */
char *format_index(const int64_t *index, int ndim);
char *format_position(const TspView *view, int64_t position);
/* "3 NaN, 1 +Inf", or "" */
char *format_nonfinite(const TspSummary *summary);
/* "-1.5 to 2", with any non-finite counts after it. */
char *format_range(const TspSummary *summary);
/* Whether the character could control a terminal, or reorder the text on it. */
gboolean format_is_unsafe(gunichar character);
/* A name from a file, with such characters escaped. */
char *format_printable(const char *text);
/* The same, but keeps line breaks and tabs. */
char *format_for_terminal(const char *text, size_t size);
/* The op's printable name, with "#2" for a call after the first. */
char *format_op(const TspOp *op);
