/* Where Tenspect's own files are, installed or in a build tree. */
#pragma once

typedef struct {
    char *plugins;
    char *pipelines;
    char *worker;
    char *library;
    char *python; /* The folder that holds the package. */
} Paths;

const Paths *paths_get(void);
