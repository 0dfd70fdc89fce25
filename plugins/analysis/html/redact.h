/* Takes out of a page what may hold a secret. A page may go to anyone. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

#define REDACTED "…"

/*
 * Source code without its comments, and with empty strings. `name` tells its language. Lines stay.
 */
char *redact_source(const char *text, const char *name);
/* A compiler's options, without strings, and with only those values of macros that are numbers. */
char *redact_options(const char *options);
/* A stack or a message, without the source that tracebacks and compilers quote. Takes NULL. */
char *redact_quotations(const char *text);
/* The same, and without what an exception, an assertion's strings or a compiler said. */
char *redact_message(const char *message);
/* Of an op or of one of its tensors. Free it with redacted_attributes_clear(). */
TspValue redact_attributes(const TspOp *op, const TspValue *attributes);
/* A finding's details or a launch's settings, with each text taken for a message. Free likewise. */
TspValue redact_details(const TspValue *details);
void redacted_attributes_clear(TspValue *attributes);
