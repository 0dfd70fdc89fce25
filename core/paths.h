/* Where Tenspect's own files are, installed or in a build tree. */
#pragma once

typedef struct {
    char *plugins;
    char *pipelines;
    char *worker;
} Paths;

const Paths *paths_get(void);
