/* Words that the forms of output share. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <tenspect/tenspect.h>

/* Whether a finding keeps the verdict from being clean. */
gboolean finding_counts(const TspFinding *finding);
/* "nonfinite in softmax, step 0" */
char *finding_title(const TspFinding *finding);
/* The first line of its message. */
char *finding_gist(const TspFinding *finding);
/* "12 tensors checked, 1 not" */
char *result_tally(const TspResult *result);

/* Prints `first` before the first line and `rest` before the others, without control characters. */
void print_lines(FILE *stream, const char *first, const char *rest, const char *text);

/* The first error, or else the first gap, or NULL. */
const TspFinding *result_first_fault(const TspResult *result);
/* "softmax, step 2". It must have an op. */
char *finding_place(const TspFinding *finding);
/* Its title, and for a gap also its cause; and the part of its message that this leaves out. */
char *finding_label(const TspFinding *finding);
const char *finding_beyond_label(const TspFinding *finding);
