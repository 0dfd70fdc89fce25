/* The names of the files in a working directory, and which of those that are there are ours. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef enum {
    FILE_BINARY,
    FILE_TRACE,
    FILE_REPORT,
    FILE_KINDS
} FileKind;

typedef struct WorkFolder WorkFolder;

/* Checks the options, refuses to replace files without `overwrite`, and makes the folders. */
WorkFolder *folder_open(const TspHost *host);
void folder_free(WorkFolder *folder);

/* The path to write a file to. `number` counts from 1. NULL if it was given out before. */
const char *folder_claim(WorkFolder *folder, FileKind kind, int64_t number);
/* Removes the files of an earlier profile that this one has not replaced. Returns 0 or -1. */
int folder_remove_stale(WorkFolder *folder);
