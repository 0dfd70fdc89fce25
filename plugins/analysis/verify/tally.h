/* Counts the ops that were verified, and names the others. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef struct VerifyTally VerifyTally;

VerifyTally *verify_tally_new(void);
void verify_tally_free(VerifyTally *tally);
/* `reason` is NULL for an op that was verified. Returns whether it is the first with both. */
gboolean verify_tally_add(VerifyTally *tally, const char *type, const char *reason);
uint64_t verify_tally_verified(const VerifyTally *tally);
void verify_tally_print(const VerifyTally *tally, const TspHost *host);
