/* Who may write to a run's folder, and the file in which `tenspect record` says what it did. */
#pragma once

#include "lib/run/folder.h"

/* Refuses a folder that is not empty, unless `overwrite` is set and it holds an idle run. */
gboolean claim_fresh(const char *path, gboolean overwrite, GError **error);

/* One `tenspect record` among those that share a folder. */
typedef struct {
    const char *node; /* Unique within a job. */
    const char *job;  /* NULL where no launcher names one. */
    gboolean has_rank, overwrite, append;
} Claim;

/* Returns a descriptor that marks the run as running until claim_end(), or -1. */
int claim_begin(const char *path, const Claim *claim, GError **error);
/* Notes the command's exit status, and closes `descriptor`. Returns 0 or an errno value. */
int claim_end(int descriptor, int status);

/* What became of the commands that one node recorded. */
typedef struct {
    int status;          /* The first exit status that is not 0. */
    gboolean is_unknown; /* A command was started, and its end was not recorded. */
} ClaimOutcome;

ClaimOutcome claim_read(const char *text);
