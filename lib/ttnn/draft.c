#include "lib/ttnn/draft.h"

#include <math.h>

static void
finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void
run_once(Report *report, sqlite3_stmt *prepared)
{
    g_autoptr(sqlite3_stmt) statement = prepared;
    report_step(report, statement);
}

/* The oldest visualizers take columns by position, and all ignore a table that they do not know. */
static void
create_tables(Report *report)
{
    static const char *const steps[] = {
        "PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF", "BEGIN",
        "CREATE TABLE errors (operation_id int, operation_name text, error_type text, "
        "error_message text, stack_trace text, timestamp text)",
        /* Comparisons and findings refer to ops and tensors by their events' ids, in any order. */
        "CREATE TEMP TABLE ops (op INTEGER PRIMARY KEY, operation_id)",
        "CREATE TEMP TABLE seen (op, name, direction, slot, tensor_id, "
        "PRIMARY KEY (op, name, direction, slot)) WITHOUT ROWID",
        "CREATE TEMP TABLE compared (op, name, direction, slot, is_local, matches, desired, pcc, "
        "remark, is_blamed, tensor_id)"};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        run_once(report, report_prepare(report, "%s", steps[i]));
    run_once(report, report_prepare(report, "PRAGMA application_id = %d", TTNN_OWN_APPLICATION));
    for (int table = 0; table < FIRST_NEWER_TABLE; table++)
        run_once(report, report_prepare(report, "CREATE TABLE %s (%s)", ttnn_tables[table].name,
                                        ttnn_tables[table].columns));
}

int
draft_open(ReportDraft *draft, const TspHost *host, const char *path, const char *name)
{
    draft->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    draft->report = report_create(host, path, name);
    create_tables(draft->report);
    return draft->report->failed ? -1 : 0;
}

void
draft_clear(ReportDraft *draft)
{
    g_clear_pointer(&draft->statements, g_hash_table_unref);
    g_clear_pointer(&draft->report, report_free);
}

/* The visualizer can serve neither infinities nor text that is not UTF-8. */
static void
bind(sqlite3_stmt *statement, int place, const TspValue *value)
{
    if (value->type == TSP_VALUE_TEXT && value->text != NULL)
        sqlite3_bind_text(statement, place, g_utf8_make_valid(value->text, -1), -1, g_free);
    else if (value->type == TSP_VALUE_REAL && isfinite(value->real))
        sqlite3_bind_double(statement, place, value->real);
    else if (value->type >= TSP_VALUE_BOOL && value->type <= TSP_VALUE_UINT)
        sqlite3_bind_int64(statement, place, value->integer);
    else
        sqlite3_bind_null(statement, place);
}

void
draft_run(ReportDraft *draft, const char *sql, const TspValue *values, size_t count)
{
    sqlite3_stmt *statement = g_hash_table_lookup(draft->statements, sql);
    if (statement == NULL && (statement = report_prepare(draft->report, "%s", sql)) != NULL)
        g_hash_table_insert(draft->statements, (char *)sql, statement);
    if (statement == NULL)
        return;
    for (size_t i = 0; i < count; i++)
        bind(statement, (int)i + 1, &values[i]);
    report_step(draft->report, statement);
    sqlite3_reset(statement);
}
