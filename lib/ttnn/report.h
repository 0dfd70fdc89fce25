/* The database of a TT-NN memory report. */
#pragma once

#include "lib/ttnn/schema.h"

#include <sqlite3.h>
#include <tenspect/host.h>

typedef struct {
    const TspHost *host;
    char *path;
    sqlite3 *database;
    GHashTable *columns[TABLE_COUNT]; /* The names that each table has; empty if it is absent. */
    int64_t rank;                     /* Only its rows are read. */
    GHashTable *warnings;
    /* After a failure, which has gone to the host, every table seems empty. */
    gboolean failed;
} Report;

/* `path` is the database, which is opened read-only. NULL on failure. */
Report *report_open(const TspHost *host, const char *path);
/* Opens an empty file for writing, and calls it `name` in messages. See `failed`. */
Report *report_create(const TspHost *host, const char *path, const char *name);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* Whether the database at `path` is one of our exports. */
gboolean report_is_ours(const char *path);

gboolean report_has(const Report *report, TableId table);
/* Whether it has the table. If not, this fails with a message. */
gboolean report_require(Report *report, TableId table);
/* Those that have operations, as int64_t in ascending order; at least one. */
GArray *report_ranks(Report *report);

void report_fail(Report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Makes the verdict `incomplete`. Repeats are dropped, and so is all after the first few. */
void report_warn(Report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* NULL on failure. */
sqlite3_stmt *report_prepare(Report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Whether there is a row. */
gboolean report_step(Report *report, sqlite3_stmt *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)
