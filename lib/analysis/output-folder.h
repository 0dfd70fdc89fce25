/* Writes the files of a folder so that they all appear, or none. Other files there are kept. */
#pragma once

#include "lib/analysis/output.h"

typedef struct OutputFolder OutputFolder;

/* Each fails through `host`, naming the file as it would have been called. */
OutputFolder *output_folder_open(const TspHost *host, const char *path);
/* `name` is relative, and may hold folders. */
Output *output_folder_add(OutputFolder *folder, const char *name);
/* Where that file is until the folder is committed. */
char *output_folder_draft(const OutputFolder *folder, const char *name);
int output_folder_commit(OutputFolder *folder);

/* Removes what was not committed. */
void output_folder_free(OutputFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFolder, output_folder_free)
