#include "lib/ttnn/rows.h"

#include <inttypes.h>

enum {
    /* A table whose keys are scattered more than this is sorted into a temporary file. */
    MOST_RANGES = 1 << 20
};

typedef struct {
    int64_t key, first, last;
} KeyRange;

struct Rows {
    Report *report;
    TableId table;
    char **names;
    const char *key;
    char *query; /* It selects the columns and `place`, the row's id. NULL with no table. */
    gboolean is_sorted;
    sqlite3_stmt *statement;
    gboolean in_range;
    GArray *ranges; /* By key and then by place; NULL until the first seek. */
    guint next_range, end_range;
};

static char *
make_query(const Rows *rows, const char *filter)
{
    Report *report = rows->report;
    GHashTable *present = report->columns[rows->table];
    const char *table = ttnn_tables[rows->table].name;
    GString *query = g_string_new("SELECT * FROM (SELECT ");
    for (char **name = rows->names; *name != NULL; name++) {
        gboolean is_present = g_hash_table_contains(present, *name);
        g_string_append_printf(query, "%s AS %s, ", is_present ? *name : "NULL", *name);
        if (!is_present)
            report_warn(report, "the table '%s' lacks the column '%s'", table, *name);
    }
    g_string_append_printf(query, "_rowid_ AS place FROM main.%s NOT INDEXED", table);
    if (g_hash_table_contains(present, "rank"))
        g_string_append_printf(query, " WHERE coalesce(rank, 0) = %" PRId64, report->rank);
    else if (report->rank != 0)
        g_string_append(query, " WHERE 0");
    g_string_append_printf(query, ") WHERE %s", filter ?: "1");
    return g_string_free(query, FALSE);
}

Rows *
rows_keyed(Report *report, TableId table, const char *filter, int key_column)
{
    Rows *rows = g_new(Rows, 1);
    *rows = (Rows){report, table, ttnn_column_names(table)};
    rows->key = rows->names[key_column];
    if (report_has(report, table))
        rows->query = make_query(rows, filter);
    else if (table < FIRST_OPTIONAL_TABLE)
        report_warn(report, "it lacks the table '%s'", ttnn_tables[table].name);
    return rows;
}

Rows *
rows_new(Report *report, TableId table, const char *filter)
{
    return rows_keyed(report, table, filter, COLUMN_ID);
}

void
rows_free(Rows *rows)
{
    sqlite3_finalize(rows->statement);
    g_clear_pointer(&rows->ranges, g_array_unref);
    g_strfreev(rows->names);
    g_free(rows->query);
    g_free(rows);
}

/* FALSE if there are more than `most`. */
static gboolean
find_ranges(Rows *rows, guint most)
{
    g_autoptr(sqlite3_stmt) scan = report_prepare(
        rows->report, "SELECT %s, place FROM (%s) ORDER BY place", rows->key, rows->query);
    KeyRange *range = NULL;
    g_array_set_size(rows->ranges, 0);
    while (rows->ranges->len <= most && report_step(rows->report, scan)) {
        sqlite3_value *cell = sqlite3_column_value(scan, 0);
        if (sqlite3_value_type(cell) != SQLITE_INTEGER) {
            report_warn(rows->report, "the table '%s' has a row whose %s is no integer",
                        ttnn_tables[rows->table].name, rows->key);
            range = NULL;
            continue;
        }
        int64_t key = sqlite3_value_int64(cell), place = sqlite3_column_int64(scan, 1);
        if (range == NULL || range->key != key) {
            g_array_append_val(rows->ranges, ((KeyRange){key, place}));
            range = &g_array_index(rows->ranges, KeyRange, rows->ranges->len - 1);
        }
        range->last = place;
    }
    return rows->ranges->len <= most;
}

static void
gather_by_key(Rows *rows)
{
    g_autofree char *columns = g_strjoinv(", ", rows->names);
    g_autofree char *copy = g_strdup_printf("temp.%s_by_%s_%" PRId64, ttnn_tables[rows->table].name,
                                            rows->key, rows->report->rank);
    g_autoptr(sqlite3_stmt) create =
        report_prepare(rows->report, "CREATE TABLE %s AS SELECT %s FROM (%s) ORDER BY %s, place",
                       copy, columns, rows->query, rows->key);
    report_step(rows->report, create);
    g_free(rows->query);
    rows->query = g_strdup_printf("SELECT *, _rowid_ AS place FROM %s", copy);
}

static int
compare_ranges(const void *a, const void *b)
{
    const KeyRange *left = a, *right = b;
    return (left->key > right->key) - (left->key < right->key);
}

static void
build_index(Rows *rows)
{
    rows->ranges = g_array_new(FALSE, FALSE, sizeof(KeyRange));
    if (rows->query == NULL)
        return;
    if (!find_ranges(rows, MOST_RANGES)) {
        gather_by_key(rows);
        find_ranges(rows, G_MAXUINT);
    }
    g_array_sort(rows->ranges, compare_ranges); /* The sort is stable. */
    sqlite3_finalize(rows->statement);
    rows->statement = report_prepare(
        rows->report, "SELECT * FROM (%s) WHERE place BETWEEN ? AND ? ORDER BY place", rows->query);
}

void
rows_seek(Rows *rows, int64_t key)
{
    if (rows->ranges == NULL)
        build_index(rows);
    const KeyRange *ranges = (KeyRange *)(void *)rows->ranges->data;
    guint low = 0, high = rows->ranges->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (ranges[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < rows->ranges->len && ranges[high].key == key)
        high++;
    rows->next_range = low;
    rows->end_range = high;
    rows->in_range = FALSE;
}

void
rows_sort(Rows *rows)
{
    rows->is_sorted = TRUE;
}

static void
enter(Rows *rows, int64_t first, int64_t last)
{
    if (rows->statement == NULL)
        return;
    sqlite3_reset(rows->statement);
    sqlite3_bind_int64(rows->statement, 1, first);
    sqlite3_bind_int64(rows->statement, 2, last);
    rows->in_range = TRUE;
}

gboolean
rows_next(Rows *rows)
{
    if (rows->ranges == NULL && rows->statement == NULL && rows->query != NULL) {
        rows->statement =
            report_prepare(rows->report, "%s ORDER BY %s%splace", rows->query,
                           rows->is_sorted ? rows->key : "", rows->is_sorted ? ", " : "");
        rows->in_range = TRUE;
    }
    while (!(rows->in_range = rows->in_range && report_step(rows->report, rows->statement)) &&
           rows->next_range < rows->end_range) {
        const KeyRange *range = &g_array_index(rows->ranges, KeyRange, rows->next_range++);
        enter(rows, range->first, range->last);
    }
    return rows->in_range;
}

gboolean
rows_find(Rows *rows, int64_t key)
{
    rows_seek(rows, key);
    return rows_next(rows);
}

gboolean
rows_find_last(Rows *rows, int64_t key)
{
    rows_seek(rows, key);
    if (rows->next_range == rows->end_range)
        return FALSE;
    rows->next_range = rows->end_range;
    int64_t place = g_array_index(rows->ranges, KeyRange, rows->end_range - 1).last;
    enter(rows, place, place);
    return rows_next(rows);
}

int
rows_width(const Rows *rows)
{
    return (int)g_strv_length(rows->names);
}

const char *
rows_column_name(const Rows *rows, int column)
{
    return rows->names[column];
}

/* The connection belongs to one thread, so the value needs no protection. */
sqlite3_value *
rows_value(const Rows *rows, int column)
{
    return sqlite3_column_value(rows->statement, column);
}

gboolean
rows_is_null(const Rows *rows, int column)
{
    return sqlite3_column_type(rows->statement, column) == SQLITE_NULL;
}

int64_t
rows_integer(const Rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

const char *
rows_text(const Rows *rows, int column)
{
    return (const char *)sqlite3_column_text(rows->statement, column);
}

TspValue
rows_cell(const Rows *rows, int column)
{
    const char *name = rows->names[column];
    switch (sqlite3_column_type(rows->statement, column)) {
    case SQLITE_NULL:
        return (TspValue)TSP_NONE(name);
    case SQLITE_INTEGER:
        return (TspValue)TSP_INT(name, rows_integer(rows, column));
    case SQLITE_FLOAT:
        return (TspValue)TSP_REAL(name, sqlite3_column_double(rows->statement, column));
    default:
        return (TspValue)TSP_TEXT(name, rows_text(rows, column) ?: "");
    }
}
