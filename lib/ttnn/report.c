#include "lib/ttnn/report.h"

#include "lib/base/format.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MOST_WARNINGS = 20,
    MOST_RANKS = 4096,
    LARGEST_CELL = 256 << 20,
    BUSY_MILLISECONDS = 5000,
    APPLICATION_ID_AT = 68,
    WRITE_VERSION_AT = 18,
    WRITE_VERSION_WAL = 2
};

static char *G_GNUC_PRINTF(2, 0) describe(const Report *report, const char *format, va_list values)
{
    g_autofree char *reason = g_strdup_vprintf(format, values);
    g_autofree char *text = g_strdup_printf("%s: %s", report->path, reason);
    return format_printable(text);
}

void
report_fail(Report *report, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = describe(report, format, values);
    va_end(values);
    report->host->fail(report->host, "%s", message);
    report->failed = TRUE;
}

void
report_warn(Report *report, const char *format, ...)
{
    const TspHost *host = report->host;
    if (report->failed)
        return;
    if (g_hash_table_size(report->warnings) == MOST_WARNINGS) {
        host->notice(host, "%s: only its first %d flaws are listed", report->path, MOST_WARNINGS);
        return;
    }
    va_list values;
    va_start(values, format);
    char *message = describe(report, format, values);
    va_end(values);
    TspFinding finding = {.kind = "incomplete", .severity = TSP_WARNING, .message = message};
    if (g_hash_table_add(report->warnings, message))
        report->failed = host->report(host, &finding) == 0;
}

static void
fail_with_sqlite(Report *report)
{
    int system_code = errno, code = sqlite3_errcode(report->database);
    if (sqlite3_extended_errcode(report->database) == SQLITE_READONLY_ROLLBACK)
        report_fail(report, "its writer died in a transaction; open a copy of it and its journal "
                            "with sqlite3, which rolls that back");
    else if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system_code != 0)
        report_fail(report, "%s: %s", sqlite3_errmsg(report->database), g_strerror(system_code));
    else
        report_fail(report, "%s", sqlite3_errmsg(report->database));
}

sqlite3_stmt *
report_prepare(Report *report, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *sql = g_strdup_vprintf(format, values);
    va_end(values);
    sqlite3_stmt *statement = NULL;
    if (!report->failed &&
        sqlite3_prepare_v2(report->database, sql, -1, &statement, NULL) != SQLITE_OK)
        fail_with_sqlite(report);
    return statement;
}

gboolean
report_step(Report *report, sqlite3_stmt *statement)
{
    int code = statement != NULL && !report->failed ? sqlite3_step(statement) : SQLITE_DONE;
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        fail_with_sqlite(report);
    return code == SQLITE_ROW;
}

static gboolean
header_has(const char *path, long offset, const void *bytes, size_t size)
{
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (file == NULL)
        return FALSE;
    gboolean is_equal = fseek(file, offset, SEEK_SET) == 0;
    for (size_t i = 0; is_equal && i < size; i++)
        is_equal = fgetc(file) == ((const guchar *)bytes)[i];
    fclose(file);
    return is_equal;
}

gboolean
report_is_ours(const char *path)
{
    guint32 id = GUINT32_TO_BE(TTNN_OWN_APPLICATION);
    return header_has(path, APPLICATION_ID_AT, &id, sizeof id);
}

/* Opening such a database, even to read it, would leave -wal and -shm files beside it. */
static gboolean
is_in_wal_mode_at_rest(const char *path)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    return header_has(path, WRITE_VERSION_AT, &(guchar){WRITE_VERSION_WAL}, 1) &&
           !g_file_test(log, G_FILE_TEST_EXISTS);
}

static void
open_read_only(Report *report)
{
    struct stat status;
    if (stat(report->path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size == 0)) {
        report_fail(report, S_ISREG(status.st_mode) ? "the file is empty" : "not a regular file");
        return;
    }
    g_autofree char *escaped = g_uri_escape_string(report->path, NULL, FALSE);
    g_autofree char *uri =
        g_strconcat("file:", g_path_is_absolute(report->path) ? "" : "./", escaped,
                    is_in_wal_mode_at_rest(report->path) ? "?immutable=1" : "", NULL);
    if (sqlite3_open_v2(uri, &report->database,
                        SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK) {
        fail_with_sqlite(report);
        return;
    }
    sqlite3_db_config(report->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(report->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(report->database, SQLITE_LIMIT_LENGTH, LARGEST_CELL);
    sqlite3_busy_timeout(report->database, BUSY_MILLISECONDS);
    /* One transaction gives a consistent view, and avoids locking the file for each lookup. */
    g_autoptr(sqlite3_stmt) begin = report_prepare(report, "BEGIN");
    report_step(report, begin);
}

/* A view or a virtual table would run SQL from the file, so it counts as absent. */
static GHashTable *
list_columns(Report *report, const char *table)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(sqlite3_stmt) stored = report_prepare(
        report, "SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name = '%s'",
        table);
    g_autoptr(sqlite3_stmt) columns =
        report_step(report, stored) ? report_prepare(report, "PRAGMA table_info(%s)", table) : NULL;
    while (report_step(report, columns))
        g_hash_table_add(names, g_ascii_strdown((const char *)sqlite3_column_text(columns, 1), -1));
    return names;
}

static Report *
report_new(const TspHost *host, const char *path)
{
    Report report = {host, g_strdup(path),
                     .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&report, sizeof report);
}

Report *
report_create(const TspHost *host, const char *path, const char *name)
{
    Report *report = report_new(host, name);
    /* SQLite could mistake a relative path for a URI. */
    g_autofree char *plain = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    if (sqlite3_open_v2(plain, &report->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        fail_with_sqlite(report);
    return report;
}

Report *
report_open(const TspHost *host, const char *path)
{
    g_autoptr(Report) report = report_new(host, path);
    open_read_only(report);
    for (int table = 0; table < TABLE_COUNT; table++)
        report->columns[table] = list_columns(report, ttnn_tables[table].name);
    return report->failed ? NULL : g_steal_pointer(&report);
}

void
report_free(Report *report)
{
    sqlite3_close(report->database);
    for (int table = 0; table < TABLE_COUNT; table++)
        g_clear_pointer(&report->columns[table], g_hash_table_unref);
    g_hash_table_unref(report->warnings);
    g_free(report->path);
    g_free(report);
}

gboolean
report_has(const Report *report, TableId table)
{
    return g_hash_table_size(report->columns[table]) > 0;
}

gboolean
report_require(Report *report, TableId table)
{
    if (!report_has(report, table))
        report_fail(report, "it lacks the table '%s'", ttnn_tables[table].name);
    return report_has(report, table);
}

GArray *
report_ranks(Report *report)
{
    GArray *ranks = g_array_new(FALSE, TRUE, sizeof(int64_t));
    g_autoptr(sqlite3_stmt) statement =
        g_hash_table_contains(report->columns[TABLE_OPERATIONS], "rank")
            ? report_prepare(report, "SELECT DISTINCT coalesce(rank, 0) FROM operations ORDER BY 1")
            : NULL;
    while (report_step(report, statement)) {
        int64_t rank = sqlite3_column_int64(statement, 0);
        g_array_append_val(ranks, rank);
        if (sqlite3_column_type(statement, 0) != SQLITE_INTEGER || rank < 0 || rank >= MOST_RANKS)
            report_fail(report, "an operation's rank is not a number below %d", MOST_RANKS);
    }
    return g_array_set_size(ranks, MAX(ranks->len, 1));
}
