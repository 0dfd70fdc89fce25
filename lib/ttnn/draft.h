/* A report's database while it is being written. */
#pragma once

#include "lib/ttnn/report.h"

typedef struct {
    Report *report;
    GHashTable *statements;
} ReportDraft;

/* Messages call the file `name`. Returns 0 or -1. */
int draft_open(ReportDraft *draft, const TspHost *host, const char *path, const char *name);
void draft_clear(ReportDraft *draft);

/* Runs a statement, which is cached by the address of `sql`. A failure marks the report. */
void draft_run(ReportDraft *draft, const char *sql, const TspValue *values, size_t count);

#define DRAFT_RUN(draft, sql, ...)                                                                 \
    draft_run(draft, sql, (const TspValue[]){__VA_ARGS__},                                         \
              sizeof((const TspValue[]){__VA_ARGS__}) / sizeof(TspValue))
#define SQL_INT(number) TSP_INT(NULL, number)
#define SQL_TEXT(text) TSP_TEXT(NULL, text)
