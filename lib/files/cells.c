#include "lib/files/cells.h"

#include "lib/base/numeral.h"

#include <float.h>
#include <math.h>

enum {
    MOST_CELLS = 32000000,
    MOST_TITLES = 32,
    LONGEST_COMPLEX = 128
};

/* "(1.5-2j)", as Python and NumPy write it. Old releases of NumPy wrote "+-". */
static gboolean
read_complex(const char *text, double *real, double *imaginary)
{
    char *middle = NULL, *end = NULL;
    size_t length = strlen(text);
    gboolean is_enclosed = *text == '(';
    if (length < 3 || length > LONGEST_COMPLEX || text[length - 1 - is_enclosed] != 'j')
        return FALSE;
    *real = g_ascii_strtod(text + is_enclosed, &middle);
    if (middle == text + is_enclosed || (*middle != '+' && *middle != '-'))
        return FALSE;
    *imaginary = g_ascii_strtod(middle + g_str_has_prefix(middle, "+-"), &end);
    return g_str_equal(end, is_enclosed ? "j)" : "j");
}

static gboolean
fits_f32(const Numeral *numeral)
{
    double number = numeral->real;
    if (!isfinite(number) || fabs(number) > FLT_MAX)
        return !isfinite(number);
    double error = fabs((float)number - number);
    return error == 0 || error <= pow(10, numeral->last_place) / 2;
}

static Cell
read_cell(const char *text, char decimal_mark)
{
    static const char *const absent[] = {"NA",   "N/A",  "n/a",  "#N/A", "<NA>",
                                         "None", "null", "NULL", "-",    NULL};
    Numeral numeral;
    double parts[2];
    switch (numeral_read(text, decimal_mark, &numeral)) {
    case NUMERAL_INTEGER:
        return (Cell){CELL_INTEGER, !fits_f32(&numeral), .integer = numeral.integer};
    case NUMERAL_REAL:
        return (Cell){CELL_REAL, !fits_f32(&numeral), .real = numeral.real};
    case NUMERAL_AMBIGUOUS:
        return (Cell){CELL_AMBIGUOUS, .text = text};
    case NUMERAL_NONE:
        break;
    }
    return (Cell){*text == '\0'                              ? CELL_EMPTY
                  : g_strv_contains(absent, text)            ? CELL_ABSENT
                  : read_complex(text, &parts[0], &parts[1]) ? CELL_COMPLEX
                                                             : CELL_TEXT,
                  .text = text};
}

void
cell_value(const Cell *cell, double *real, double *imaginary)
{
    *imaginary = 0;
    *real = cell->kind == CELL_INTEGER ? (double)cell->integer
            : cell->kind == CELL_REAL  ? cell->real
                                       : NAN;
    if (cell->kind == CELL_COMPLEX)
        read_complex(cell->text, real, imaginary);
}

const Cell *
cells_at(const Cells *cells, const CellRow *row, guint column)
{
    static const Cell empty = {CELL_EMPTY, .text = ""};
    return column < row->count ? &g_array_index(cells->cells, Cell, row->first + column) : &empty;
}

guint
cells_count(const Cells *cells, const CellRow *row, guint counts[CELL_KINDS])
{
    guint numbers = 0;
    for (guint i = 0; i < row->count; i++) {
        counts[cells_at(cells, row, i)->kind]++;
        numbers += cells_at(cells, row, i)->kind >= CELL_INTEGER;
    }
    return numbers;
}

/* ",0,1,2", or without the index "0,1,2" above floats. */
static gboolean
numbers_columns(const Cells *cells)
{
    const CellRow *row = cells_row(cells, 0);
    gboolean has_index = cells_at(cells, row, 0)->kind == CELL_EMPTY;
    for (guint i = has_index; i < row->count; i++) {
        const Cell *cell = cells_at(cells, row, i);
        if (cell->kind != CELL_INTEGER || cell->integer != i - has_index)
            return FALSE;
    }
    guint below[CELL_KINDS] = {0};
    if (cells->rows->len < 2 || cells_row(cells, 1)->count != row->count)
        return FALSE;
    cells_count(cells, cells_row(cells, 1), below);
    return has_index ? row->count > 1 && cells_at(cells, cells_row(cells, 1), 0)->kind != CELL_EMPTY
                     : row->count > 2 && below[CELL_INTEGER] == 0 && !csv_is_spaced(cells->csv);
}

/* pandas' rows of NaN just above the first numbers look like titles, but are data. */
static guint
count_titles(const Cells *cells, guint data)
{
    gboolean has_labels =
        data < cells->rows->len && cells_at(cells, cells_row(cells, data), 0)->kind == CELL_TEXT;
    guint titles = data;
    for (; titles > 0; titles--) {
        const CellRow *row = cells_row(cells, titles - 1);
        guint kinds[CELL_KINDS] = {0};
        if (cells_count(cells, row, kinds) > 0 || kinds[CELL_TEXT] != (guint)has_labels ||
            (has_labels && row->count != cells_row(cells, data)->count))
            break;
    }
    return titles == 0 || has_labels ? titles : data;
}

/* The columns before the headings, if the first two rows are as ",a,a" and ",mean,std". Else 0. */
static guint
count_index_columns(const Cells *cells)
{
    if (cells->rows->len < 3)
        return 0;
    const CellRow *upper = cells_row(cells, 0), *lower = cells_row(cells, 1);
    guint index = 0, kinds[CELL_KINDS] = {0};
    while (index < upper->count && cells_at(cells, upper, index)->kind == CELL_EMPTY &&
           cells_at(cells, lower, index)->kind == CELL_EMPTY)
        index++;
    cells_count(cells, lower, kinds);
    if (lower->count != upper->count || kinds[CELL_TEXT] != lower->count - index)
        return 0;
    gboolean repeats = FALSE;
    for (guint at = index; at < upper->count; at++) {
        const Cell *cell = cells_at(cells, upper, at), *next = cells_at(cells, upper, at + 1);
        if (cell->kind != CELL_TEXT && cell->kind != CELL_INTEGER)
            return 0;
        repeats |= cell->kind == next->kind &&
                   (cell->kind == CELL_TEXT ? g_str_equal(cell->text, next->text)
                                            : cell->integer == next->integer);
    }
    return repeats ? index : 0;
}

/* Joins the two-level header that pandas writes after groupby().agg(). FALSE if there is none. */
static gboolean
join_headers(Cells *cells)
{
    guint index = count_index_columns(cells), kinds[CELL_KINDS] = {0};
    if (index == 0)
        return FALSE;
    cells->header = *cells_row(cells, 1);
    for (guint at = index; at < cells->header.count; at++) {
        const Cell *upper = cells_at(cells, cells_row(cells, 0), at);
        Cell *lower = &g_array_index(cells->cells, Cell, cells->header.first + at);
        g_autofree char *joined =
            upper->kind == CELL_TEXT
                ? g_strconcat(upper->text, "/", lower->text, NULL)
                : g_strdup_printf("%" G_GINT64_FORMAT "/%s", upper->integer, lower->text);
        lower->text = g_string_chunk_insert(cells->headings, joined);
    }
    /* The names of the index have a row of their own. */
    const CellRow *third = cells_row(cells, 2);
    gboolean names_index =
        cells_count(cells, third, kinds) == 0 && kinds[CELL_TEXT] == index && cells->rows->len > 3;
    g_array_remove_range(cells->rows, 0, 2 + names_index);
    return TRUE;
}

/* The header is the row with the most words, of those before the first that is plainly data. */
static void
find_header(Cells *cells)
{
    guint header = 0, most_words = 0, data = 0, count = cells->rows->len;
    for (; data < MIN(count, MOST_TITLES); data++) {
        guint kinds[CELL_KINDS] = {0}, numbers = cells_count(cells, cells_row(cells, data), kinds);
        /* A title may have a date or a version in it, but is not as wide as the table. */
        gboolean is_as_wide = cells_row(cells, data)->count == cells_row(cells, count - 1)->count &&
                              kinds[CELL_EMPTY] == 0;
        if (numbers > 0 && (numbers > kinds[CELL_TEXT] || is_as_wide || most_words > 1 ||
                            numbers > kinds[CELL_INTEGER]))
            break;
        if (numbers == 0 && kinds[CELL_TEXT] > 0 &&
            kinds[CELL_TEXT] + (kinds[CELL_TEXT] == 1) > most_words) {
            header = data;
            most_words = kinds[CELL_TEXT];
        }
    }
    const CellRow *row = most_words > 0 ? cells_row(cells, header) : NULL;
    gboolean has_header = row != NULL;
    if (row != NULL && data < count) {
        guint width = cells_row(cells, data)->count;
        gboolean is_title =
            most_words == 1 && width > 1 && cells_at(cells, row, 0)->kind == CELL_TEXT;
        has_header = !is_title && (!csv_is_spaced(cells->csv) || row->count == width);
    }
    cells->titles = has_header ? header : count_titles(cells, data);
    g_array_remove_range(cells->rows, 0, cells->titles);
    cells->is_matrix = !has_header && cells->rows->len > 0 && numbers_columns(cells);
    if (has_header || cells->is_matrix) {
        cells->header = *cells_row(cells, 0);
        g_array_remove_index(cells->rows, 0);
    }
}

static gboolean
has_spare_spaces(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, " \t")) != NULL; at++) {
        if (at == text || at[1] == '\0' || g_ascii_isspace(at[-1]) || g_ascii_isspace(at[1]))
            return TRUE;
    }
    return FALSE;
}

static Csv *
open_text(Blob *file, GError **error)
{
    uint64_t size = blob_size(file);
    if (size > LARGEST_TABLE) {
        (void)refuse_excess(error,
                            "the text is over the limit of %d MiB; save it as .npy, or "
                            "--ignore it",
                            LARGEST_TABLE >> 20);
        return NULL;
    }
    g_autofree char *bytes = g_malloc(size + 1);
    if (!blob_get(file, 0, size, bytes, "the text", error))
        return NULL;
    bytes[size] = '\0';
    g_autoptr(GError) problem = NULL;
    Csv *csv = csv_of_bytes(g_steal_pointer(&bytes), size, &problem);
    if (csv == NULL)
        (void)refuse(error, "%s", problem->message);
    return csv;
}

Cells *
cells_read(Blob *file, GError **error)
{
    Csv *csv = open_text(file, error);
    if (csv == NULL)
        return NULL;
    csv_allow_line_breaks(csv);
    csv_expect_numbers(csv);
    char decimal_mark = csv_decimal_mark(csv);
    g_autoptr(Cells) cells = g_new(Cells, 1);
    *cells = (Cells){
        csv, g_array_new(FALSE, FALSE, sizeof(Cell)), g_array_new(FALSE, FALSE, sizeof(CellRow)),
        .headings = g_string_chunk_new(256), .has_spare_spaces = has_spare_spaces(csv_text(csv))};
    for (const GPtrArray *fields; (fields = csv_next(csv)) != NULL;) {
        if (fields->len > MOST_CELLS - cells->cells->len) {
            (void)refuse_excess(error,
                                "it is over the limit of %d cells; save it as .npy, or "
                                "--ignore it",
                                MOST_CELLS);
            return NULL;
        }
        CellRow row = {cells->cells->len, fields->len, csv_line(csv)};
        g_array_append_val(cells->rows, row);
        for (guint i = 0; i < fields->len; i++) {
            Cell cell = read_cell(fields->pdata[i], decimal_mark);
            g_array_append_val(cells->cells, cell);
        }
    }
    if (!join_headers(cells))
        find_header(cells);
    return g_steal_pointer(&cells);
}

void
cells_free(Cells *cells)
{
    csv_free(cells->csv);
    g_array_unref(cells->cells);
    g_array_unref(cells->rows);
    g_string_chunk_free(cells->headings);
    g_free(cells);
}
