/* Source files that are compiled into a plugin, for another compiler or an interpreter. */
#pragma once

#include <string.h>

/* An array of them ends with a NULL name. */
typedef struct {
    const char *name, *text;
} Embedded;

static inline const char *
embedded_text(const Embedded *files, const char *name)
{
    while (files->name != NULL && strcmp(files->name, name) != 0)
        files++;
    return files->text;
}
