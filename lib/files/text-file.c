#include "lib/files/text-file.h"

#include "lib/base/format.h"
#include "lib/base/names.h"
#include "lib/base/numeral.h"
#include "lib/files/cells.h"
#include "lib/files/file-source.h"
#include "lib/files/recode.h"
#include "lib/files/sparse-log.h"

#include <math.h>

#define EMPTY_MAY_BE_NAN "pandas writes NaN so; save it with na_rep='nan', or --ignore the file"

typedef struct {
    guint counts[CELL_KINDS];
    guint numbers, floats;
    const CellRow *first_bad; /* The first row whose cell is text, or ambiguous. */
} TextColumn;

typedef struct {
    Contents *contents;
    const Cells *cells;
    GPtrArray *rows; /* The CellRow of those with data. */
    TextColumn *columns;
    guint width;
    gboolean has_floats;
    gboolean may_have_nan; /* It has floats, or only empty cells. */
} TextTable;

static void
table_clear(TextTable *table)
{
    g_clear_pointer(&table->rows, g_ptr_array_unref);
    g_free(table->columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TextTable, table_clear)

static guint
filled_width(const Cells *cells, const CellRow *row)
{
    guint width = row->count;
    while (width > 0 && cells_at(cells, row, width - 1)->kind == CELL_EMPTY)
        width--;
    return width;
}

static const char *
heading(const TextTable *table, guint column)
{
    const Cell *cell = cells_at(table->cells, &table->cells->header, column);
    return cell->kind <= CELL_TEXT ? cell->text : "";
}

/* A repeated header, as where several runs append to one file, or a footer. */
static gboolean
is_header_or_footer(const TextTable *table, const CellRow *row, gboolean has_labels)
{
    guint counts[CELL_KINDS] = {0};
    if (cells_count(table->cells, row, counts) > 0 || counts[CELL_TEXT] == 0)
        return FALSE;
    guint filled = filled_width(table->cells, row);
    const Cell *last = cells_at(table->cells, row, filled - 1);
    return g_str_equal(last->text, heading(table, filled - 1)) ||
           (table->width > 1 && filled == 1 && (row->count == 1 || !has_labels));
}

/* ",s,-" below the header. Above floats, a row of NaN would have only empty cells, or "NA". */
static gboolean
starts_with_units(const Cells *cells)
{
    guint counts[CELL_KINDS] = {0}, units = 0;
    if (cells->header.count < 2 || cells->rows->len < 2 ||
        cells_count(cells, cells_row(cells, 0), counts) > 0)
        return FALSE;
    for (guint at = 0; at < cells->header.count; at++) {
        const Cell *cell = cells_at(cells, cells_row(cells, 0), at);
        if (cells_at(cells, cells_row(cells, 1), at)->kind <= CELL_INTEGER)
            continue;
        if (cell->kind == CELL_ABSENT && *cell->text != '-')
            return FALSE;
        units += cell->kind != CELL_EMPTY;
    }
    return units > 0;
}

static void
count_columns(TextTable *table)
{
    table->columns = g_new0(TextColumn, table->width + 1);
    for (guint i = 0; i < table->rows->len; i++) {
        const CellRow *row = table->rows->pdata[i];
        for (guint at = 0; at < MIN(table->width, row->count); at++) {
            TextColumn *column = &table->columns[at];
            CellKind kind = cells_at(table->cells, row, at)->kind;
            column->counts[kind]++;
            column->numbers += kind >= CELL_INTEGER;
            column->floats += kind > CELL_INTEGER;
            if (column->first_bad == NULL && (kind == CELL_TEXT || kind == CELL_AMBIGUOUS))
                column->first_bad = row;
        }
    }
}

/* A tokenizer's vocabulary: consecutive ids, and words, which may include "nan" or "inf". */
static gboolean
is_vocabulary(const TextTable *table)
{
    const Cell *last = NULL;
    if (table->width != 1 || table->columns[0].counts[CELL_INTEGER] < 3)
        return FALSE;
    for (guint i = 0; i < table->rows->len; i++) {
        const Cell *cell = cells_at(table->cells, table->rows->pdata[i], 0);
        if (cell->kind == CELL_REAL && isfinite(cell->real))
            return FALSE;
        if (cell->kind != CELL_INTEGER)
            continue;
        if (last != NULL && (uint64_t)cell->integer - (uint64_t)last->integer != 1)
            return FALSE;
        last = cell;
    }
    return TRUE;
}

/* A column of integers and text holds labels. Text among floats is damage. */
static gboolean
is_labels(const TextTable *table, guint at)
{
    const TextColumn *column = &table->columns[at];
    if (column->counts[CELL_TEXT] == 0)
        return FALSE;
    const char *text = cells_at(table->cells, column->first_bad, at)->text;
    return (column->floats == 0 || column->counts[CELL_TEXT] > column->numbers ||
            is_vocabulary(table)) &&
           !numeral_list_starts(text, strlen(text));
}

static void
table_init(TextTable *table, const Cells *cells)
{
    guint count = cells->rows->len, labels = 0;
    table->cells = cells;
    table->rows = g_ptr_array_new();
    table->width = cells->header.count ?: count > 0 ? cells_row(cells, 0)->count : 0;
    for (guint i = 0; i < count; i++)
        labels += cells_at(cells, cells_row(cells, i), 0)->kind == CELL_TEXT;
    for (guint i = starts_with_units(cells); i < count; i++) {
        if (!is_header_or_footer(table, cells_row(cells, i), 2 * labels > count))
            g_ptr_array_add(table->rows, (CellRow *)cells_row(cells, i));
    }
    count_columns(table);
    gboolean is_blank = TRUE;
    for (guint at = 0; at < table->width; at++) {
        const TextColumn *column = &table->columns[at];
        table->has_floats |= column->floats > 0 && !is_labels(table, at);
        is_blank &= column->numbers + column->counts[CELL_TEXT] == 0;
    }
    table->may_have_nan = table->has_floats || is_blank;
}

gboolean
text_file_recognize(const TspRequest *request)
{
    gboolean is_named_so = request_has_extension(request, ".csv|.tsv");
    if (request->is_folder || request->size == 0 ||
        request_has_extension(request, ".json|.jsonl|.yaml|.yml|.md|.py|.c|.h|.mtx") ||
        numeral_list_starts((const char *)request->head, request->head_size))
        return FALSE;
    if (is_named_so && request->size <= LARGEST_TABLE)
        return TRUE;
    g_autoptr(Blob) head = blob_of_memory(request->head, request->head_size);
    g_autoptr(Cells) cells = cells_read(head, NULL);
    if (cells == NULL)
        return is_named_so;
    g_auto(TextTable) table = {0};
    table_init(&table, cells);
    if (is_named_so)
        return table.has_floats || table.rows->len == 0;

    guint counts[CELL_KINDS] = {0}, numbers = 0, uneven = 0;
    for (guint i = 0; i < cells->rows->len; i++) {
        numbers += cells_count(cells, cells_row(cells, i), counts);
        uneven += cells_row(cells, i)->count != table.width;
    }
    /* The last row of the head may be cut. */
    return (numbers >= 3 * counts[CELL_TEXT] && numbers > cells->titles) ||
           (table.has_floats && cells->header.count > 1 &&
            uneven <= (request->size > request->head_size));
}

gboolean
text_file_needs_more(const TspRequest *request)
{
    const unsigned char *line = request->head, *end = line + request->head_size;
    if (request->size <= request->head_size || memchr(line, '\0', request->head_size) != NULL)
        return FALSE;
    for (const unsigned char *next; (next = memchr(line, '\n', end - line)) != NULL;
         line = next + 1) {
        if (*line != '#' && *line != '\n' && *line != '\r')
            return FALSE;
    }
    return TRUE;
}

gboolean
text_file_has_floats(const TspRequest *request)
{
    g_autoptr(Blob) head = blob_of_memory(request->head, request->head_size);
    g_autoptr(Cells) cells = text_file_recognize(request) ? cells_read(head, NULL) : NULL;
    g_auto(TextTable) table = {0};
    if (cells != NULL)
        table_init(&table, cells);
    return table.has_floats;
}

static void
mark_incomplete(const TextTable *table, char *reason)
{
    if (table->contents->unfinished == NULL)
        table->contents->unfinished = g_steal_pointer(&reason);
    g_free(reason);
}

static Blob *
pack(const GPtrArray *cells, TspDtype dtype)
{
    if (dtype == TSP_I64) {
        int64_t *integers = g_new(int64_t, cells->len);
        for (guint i = 0; i < cells->len; i++)
            integers[i] = ((const Cell *)cells->pdata[i])->integer;
        return blob_take_memory(integers, cells->len * sizeof *integers);
    }
    g_autoptr(GArray) reals = g_array_sized_new(FALSE, FALSE, sizeof(double), cells->len);
    for (guint i = 0; i < cells->len; i++) {
        double parts[2];
        cell_value(cells->pdata[i], &parts[0], &parts[1]);
        g_array_append_vals(reals, parts, dtype == TSP_C128 ? 2 : 1);
    }
    return blob_of_reals(reals, dtype == TSP_F32);
}

/* As np.loadtxt() does, this drops a dimension of 1. */
static gboolean
add_tensor(const TextTable *table, const char *key, const GPtrArray *cells, guint width,
           GError **error)
{
    guint counts[CELL_KINDS] = {0};
    gboolean is_f64 = FALSE;
    for (guint i = 0; i < cells->len; i++) {
        counts[((const Cell *)cells->pdata[i])->kind]++;
        is_f64 |= ((const Cell *)cells->pdata[i])->is_f64;
    }
    const TspHost *host = table->contents->host;
    if (counts[CELL_EMPTY] + counts[CELL_ABSENT] > 0)
        host->notice(host, "a cell with no value is read as NaN, which pandas writes so");
    Description description = {.dtype = counts[CELL_COMPLEX] > 0             ? TSP_C128
                                        : counts[CELL_INTEGER] == cells->len ? TSP_I64
                                        : is_f64                             ? TSP_F64
                                                                             : TSP_F32};
    if (width > 1 && cells->len > width)
        description.shape[description.ndim++] = cells->len / width;
    description.shape[description.ndim++] = width > 1 ? width : cells->len;
    g_autoptr(Blob) bytes = description.bytes = pack(cells, description.dtype);
    return contents_add(table->contents, key, &description, error);
}

static gboolean
add_bad_cell(const TextTable *table, const char *key, const CellRow *row, guint at, GError **error)
{
    const Cell *cell = cells_at(table->cells, row, at);
    g_autofree char *problem =
        g_strdup_printf("line %u, column %u %s", row->line, at + 1,
                        cell->kind == CELL_AMBIGUOUS
                            ? "may have a decimal comma or a thousands mark; write it with a point"
                            : "is not a number; mend it, or --ignore the file");
    return contents_add_problem(table->contents, key, problem, error);
}

/* Rows of any lengths, as a program prints so many numbers to a line. */
static gboolean
add_flat(const TextTable *table, const char *key, GError **error)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    for (guint i = 0; i < table->rows->len; i++) {
        const CellRow *row = table->rows->pdata[i];
        for (guint at = 0, width = filled_width(table->cells, row); at < width; at++) {
            const Cell *cell = cells_at(table->cells, row, at);
            if (cell->kind == CELL_TEXT || cell->kind == CELL_AMBIGUOUS)
                return add_bad_cell(table, key, row, at, error);
            g_ptr_array_add(cells, (Cell *)cell);
        }
    }
    const TspHost *host = table->contents->host;
    host->notice(host, "text whose rows differ in length is read as one row");
    return add_tensor(table, key, cells, 1, error);
}

static gboolean
add_matrix(const TextTable *table, const char *key, GError **error)
{
    const Cells *all = table->cells;
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(guint));
    gboolean has_index = all->is_matrix && cells_at(all, &all->header, 0)->kind == CELL_EMPTY;
    for (guint at = has_index; at < table->width; at++) {
        const TextColumn *column = &table->columns[at];
        gboolean is_empty = column->counts[CELL_EMPTY] == table->rows->len && !all->is_matrix;
        if (is_labels(table, at))
            continue;
        if (column->first_bad != NULL)
            return add_bad_cell(table, key, column->first_bad, at, error);
        if (is_empty && table->has_floats)
            mark_incomplete(table,
                            g_strdup_printf("column %u is empty: " EMPTY_MAY_BE_NAN, at + 1));
        if (!is_empty &&
            (table->has_floats || all->is_matrix || column->numbers == table->rows->len))
            g_array_append_val(places, at);
    }
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    for (guint i = 0; i < table->rows->len; i++) {
        for (guint at = 0; at < places->len; at++)
            g_ptr_array_add(cells, (Cell *)cells_at(all, table->rows->pdata[i],
                                                    g_array_index(places, guint, at)));
    }
    return cells->len == 0 || add_tensor(table, key, cells, places->len, error);
}

static gboolean
has_heading(const TextTable *table, const char *const *words)
{
    for (guint at = 0; at < table->width; at++) {
        if (names_is_one_of(heading(table, at), words))
            return TRUE;
    }
    return FALSE;
}

/* In a list of names and values, such as "optimizer,adam", only text that may hold a NaN is bad. */
static const CellRow *
find_bad_row(const TextTable *table, guint at)
{
    if (table->width != 2 || at != 1 || table->columns[0].numbers > 0 || !is_labels(table, 0))
        return table->columns[at].first_bad;
    for (guint i = 0; i < table->rows->len; i++) {
        const Cell *cell = cells_at(table->cells, table->rows->pdata[i], at);
        if (cell->kind == CELL_AMBIGUOUS ||
            (cell->kind == CELL_TEXT &&
             g_regex_match_simple("\\b(nan|inf|infinity|tensor|array)\\b", cell->text,
                                  G_REGEX_RAW | G_REGEX_CASELESS, 0)))
            return table->rows->pdata[i];
    }
    return NULL;
}

static gboolean
add_column(const TextTable *table, const char *prefix, guint at, GError **error)
{
    const TextColumn *column = &table->columns[at];
    static const char *const texts[] = {"note",        "notes",  "comment", "comments",
                                        "description", "remark", "remarks", "name",
                                        "label",       "text",   NULL};
    const char *name = heading(table, at);
    /* pandas gives its index no heading. */
    if (is_labels(table, at) || (*name == '\0' && column->floats == 0))
        return TRUE;
    g_autofree char *number = g_strdup_printf("%u", at);
    g_autofree char *key = key_join(prefix, *name != '\0' ? name : number);
    const CellRow *bad = find_bad_row(table, at);
    if (bad != NULL)
        return add_bad_cell(table, key, bad, at, error);
    if (table->has_floats
            ? column->numbers == 0
            : column->counts[CELL_EMPTY] == table->rows->len && !names_is_one_of(name, texts))
        return contents_add_problem(table->contents, key, "it is empty: " EMPTY_MAY_BE_NAN, error);

    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    for (guint i = 0; i < table->rows->len; i++) {
        const Cell *cell = cells_at(table->cells, table->rows->pdata[i], at);
        if (cell->kind >= CELL_INTEGER)
            g_ptr_array_add(cells, (Cell *)cell);
    }
    /* Only float columns can hide a NaN: with one, pandas writes integers as floats. */
    const CellRow *possible_nan =
        cells->len < table->rows->len && column->floats > 0 && column->first_bad == NULL
            ? sparse_log_find_possible_nan(table->cells, table->rows, at)
            : NULL;
    if (possible_nan != NULL)
        mark_incomplete(table, g_strdup_printf("line %u, column %u has no value: " EMPTY_MAY_BE_NAN,
                                               possible_nan->line, at + 1));
    return cells->len == 0 || add_tensor(table, key, cells, 1, error);
}

static gboolean
is_even(const TextTable *table, const CellRow *row)
{
    return row->count >= MAX(filled_width(table->cells, &table->cells->header),
                             table->cells->header.count > 0 ? 0 : table->width) &&
           filled_width(table->cells, row) <= table->width;
}

/* Drops empty rows and, unless `may_be_flat`, uneven ones. Returns whether the rest are even. */
static gboolean
drop_irregular_rows(TextTable *table, gboolean may_be_flat)
{
    gboolean are_even = TRUE;
    guint kept = 0, count = table->rows->len;
    for (guint i = 0; i < count; i++) {
        CellRow *row = table->rows->pdata[i];
        gboolean is_empty = table->width > 1 && filled_width(table->cells, row) == 0;
        gboolean is_cut = i + 1 == count && csv_lacks_line_end(table->cells->csv);
        gboolean is_uneven = !is_empty && !is_even(table, row);
        /* Between spaces, the empty cell that pandas writes for NaN only makes its row short. */
        gboolean is_rest =
            may_be_flat && ((i + 1 == count && row->count < table->width) ||
                            (csv_is_spaced(table->cells->csv) && !table->cells->has_spare_spaces));
        if (is_empty && table->may_have_nan)
            mark_incomplete(table,
                            g_strdup_printf("line %u is empty: " EMPTY_MAY_BE_NAN, row->line));
        if (is_uneven && (is_cut || !is_rest) && table->has_floats)
            mark_incomplete(
                table,
                g_strdup_printf(
                    "line %u has %s, and the table has %u columns; mend it, or --ignore the file",
                    row->line, format_count(row->count, "cell").text, table->width));
        are_even &= !is_uneven || !may_be_flat;
        if (!is_empty && (!is_uneven || may_be_flat))
            table->rows->pdata[kept++] = row;
    }
    g_ptr_array_set_size(table->rows, (int)kept);
    if (kept < count) {
        g_free(table->columns);
        count_columns(table);
    }
    return are_even;
}

gboolean
text_file_read(Contents *contents, Blob *file, const char *prefix, GError **error)
{
    g_autoptr(Cells) cells = cells_read(file, error);
    if (cells == NULL)
        return FALSE;
    g_auto(TextTable) table = {contents};
    table_init(&table, cells);
    gboolean may_be_flat = cells->header.count == 0;
    for (guint at = 0; at < table.width; at++)
        may_be_flat &= !is_labels(&table, at);
    if (!drop_irregular_rows(&table, may_be_flat))
        return add_flat(&table, prefix, error);
    if (table.rows->len == 0)
        return TRUE;
    if (cells->header.count == 0 || cells->is_matrix)
        return add_matrix(&table, prefix, error);

    /* As a plain table it would pass, since its counts of NaN are finite numbers. */
    if (has_heading(&table, (const char *const[]){"nan count", NULL}))
        return refuse(error, "MindSpore's statistics are read only as statistic.csv; give that as "
                             "the path, or --ignore it");
    for (guint at = 0; at < table.width; at++) {
        if (!add_column(&table, prefix, at, error))
            return FALSE;
    }
    return TRUE;
}
