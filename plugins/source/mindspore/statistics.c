/*
 * Up to MindSpore 2.2 the statistics are over the finite elements, as ours are. Later, NaN and Inf
 * enter them. A row does not say which it is, so a number is taken only where both would agree.
 */
#include "plugins/source/mindspore/statistics.h"

#include "lib/base/csv.h"
#include "lib/base/numeral.h"
#include "plugins/source/mindspore/damage.h"

#include <math.h>

typedef enum {
    COLUMN_NAME,
    COLUMN_DIRECTION,
    COLUMN_DTYPE,
    COLUMN_SHAPE,
    COLUMN_SLOT, /* The first of the numbers. */
    COLUMN_TASK, /* The first that may be missing. */
    COLUMN_STREAM,
    COLUMN_TIMESTAMP,
    COLUMN_BYTES,
    COLUMN_MAX,
    COLUMN_MIN,
    COLUMN_MEAN,
    COLUMN_L2,
    COLUMN_ELEMENTS, /* The first of the counts. */
    COLUMN_NAN,
    COLUMN_POS_INF,
    COLUMN_NEG_INF,
    COLUMN_ZERO,
    COLUMN_NEGATIVE,
    COLUMN_POSITIVE, /* The last of the numbers. */
    COLUMN_TYPE,
    COLUMN_COUNT
} StatisticColumn;

static const char *const headings[COLUMN_COUNT] = {
    "Op Name", "IO", "Data Type", "Shape", "Slot", "Task ID", "Stream ID", "Timestamp", "Data Size",
    "Max Value", "Min Value", "Avg Value", "L2Norm Value", "Count", "NaN Count",
    "Positive Inf Count", "Negative Inf Count", "Zero Count",
    /* These two count the elements below and above zero. */
    "Negative Zero Count", "Positive Zero Count", "Op Type"};

typedef struct {
    const TspHost *host;
    int places[COLUMN_COUNT]; /* -1 for a column that is missing. */
    guint width, heading_count;
    char decimal_mark;
    /* Of the row that is being read. */
    const GPtrArray *fields;
    gboolean known[COLUMN_COUNT];
    double numbers[COLUMN_COUNT];
} StatisticTable;

/* "NaN Count", "nan_count" and "NaNCount" are one heading. */
static gboolean
is_heading(const char *text, const char *heading)
{
    for (;; heading++, text++) {
        text += strspn(text, " _-");
        heading += *heading == ' ';
        if (g_ascii_tolower(*heading) != g_ascii_tolower(*text) || *text == '\0')
            return *text == '\0' && *heading == '\0';
    }
}

/* Leaves the table alone if the row is no header. */
static gboolean
take_header(StatisticTable *table, const GPtrArray *fields)
{
    StatisticTable found = {
        .host = table->host, .heading_count = fields->len, .decimal_mark = table->decimal_mark};
    for (StatisticColumn column = 0; column < COLUMN_COUNT; column++) {
        guint place = 0;
        while (place < fields->len && !is_heading(fields->pdata[place], headings[column]))
            place++;
        if (place == fields->len && column < COLUMN_TASK)
            return FALSE;
        found.places[column] = place < fields->len ? (int)place : -1;
        found.width = MAX(found.width, (guint)(found.places[column] + 1));
    }
    *table = found;
    return TRUE;
}

static char *
field(const StatisticTable *table, StatisticColumn column)
{
    return table->places[column] >= 0 ? table->fields->pdata[table->places[column]] : "";
}

/* Gives FALSE for what is neither a number of the column's kind nor a blank. */
static gboolean
read_number(StatisticTable *table, StatisticColumn column)
{
    g_autofree char *text = g_ascii_strdown(field(table, column), -1);
    gboolean is_flag = g_str_equal(text, "true") || g_str_equal(text, "false");
    gboolean is_count = column >= COLUMN_ELEMENTS || column < COLUMN_MAX;
    Numeral numeral;
    NumeralKind kind = numeral_read(text, is_count ? NUMERAL_WHOLE : table->decimal_mark, &numeral);
    double number = table->numbers[column] = is_flag ? *text == 't' : numeral.real;
    table->known[column] =
        (is_flag || kind == NUMERAL_INTEGER || kind == NUMERAL_REAL) &&
        (!is_count || (number >= 0 && number < 0x1p62 && number == floor(number)));
    return table->known[column] || *text == '\0' || g_str_equal(text, "null");
}

/* "(2,3)". A spreadsheet takes "(6)" for an accountant's -6. NULL if it is no shape. */
static StatisticRow *
row_with_shape(const char *text, int64_t element_size)
{
    int64_t shape[TSP_MAX_DIMS], bytes = MAX(element_size, 1);
    int32_t ndim = 0;
    const char *at = text + (*text == '(' || *text == '[' || *text == '-');
    for (char *end; at += strspn(at, ", "), g_ascii_isdigit(*at); at = end) {
        if (ndim == TSP_MAX_DIMS || (shape[ndim] = g_ascii_strtoll(at, &end, 10)) == G_MAXINT64 ||
            __builtin_mul_overflow(bytes, MAX(shape[ndim], 1), &bytes))
            return NULL;
        ndim++;
    }
    if (*text == '\0' || !g_str_equal(at, *text == '(' ? ")" : *text == '[' ? "]" : ""))
        return NULL;
    StatisticRow *row = g_malloc0(sizeof(StatisticRow) + ndim * sizeof *shape);
    row->ndim = ndim;
    memcpy(row->shape, shape, ndim * sizeof *shape);
    row->summary.count = tsp_view_count(&(TspView){.ndim = ndim, .shape = shape});
    return row;
}

static gboolean
is_finite(const StatisticTable *table, StatisticColumn column)
{
    return table->known[column] && isfinite(table->numbers[column]);
}

static gboolean
is_nan(const StatisticTable *table, StatisticColumn column)
{
    return table->known[column] && isnan(table->numbers[column]);
}

static uint64_t
count_or(const StatisticTable *table, StatisticColumn column, gboolean otherwise)
{
    return table->known[column] ? (uint64_t)table->numbers[column] : (uint64_t)otherwise;
}

/* Without their counts, the other statistics may still show whether there is NaN or Inf. */
static void
take_nonfinite(const StatisticTable *table, gboolean counted, TspSummary *summary)
{
    const gboolean *known = table->known;
    const double *numbers = table->numbers;
    summary->nan = count_or(table, COLUMN_NAN,
                            is_nan(table, COLUMN_MAX) || is_nan(table, COLUMN_MIN) ||
                                is_nan(table, COLUMN_L2));
    summary->pos_inf =
        count_or(table, COLUMN_POS_INF, known[COLUMN_MAX] && numbers[COLUMN_MAX] == INFINITY);
    summary->neg_inf =
        count_or(table, COLUMN_NEG_INF, known[COLUMN_MIN] && numbers[COLUMN_MIN] == -INFINITY);

    gboolean has_some = summary->nan + summary->pos_inf + summary->neg_inf > 0;
    /* Without finite extremes, a mean that is not finite shows that an element is not. */
    if (!counted && !has_some && known[COLUMN_MEAN] && !is_finite(table, COLUMN_MEAN) &&
        !(is_finite(table, COLUMN_MAX) && is_finite(table, COLUMN_MIN)) && summary->count > 0) {
        *(isnan(numbers[COLUMN_MEAN]) ? &summary->nan
          : numbers[COLUMN_MEAN] > 0  ? &summary->pos_inf
                                      : &summary->neg_inf) = 1;
        has_some = TRUE;
    }
    gboolean has_none = (is_finite(table, COLUMN_MAX) && is_finite(table, COLUMN_MIN)) ||
                        is_finite(table, COLUMN_MEAN) || is_finite(table, COLUMN_L2);
    /*
     * Up to 2.2 finite statistics prove nothing, and the other counts then fall short. Only later
     * releases have the L2 norm, and end a row with a comma.
     */
    has_none &= known[COLUMN_ZERO] && known[COLUMN_NEGATIVE] && known[COLUMN_POSITIVE]
                    ? count_or(table, COLUMN_ZERO, 0) + count_or(table, COLUMN_NEGATIVE, 0) +
                              count_or(table, COLUMN_POSITIVE, 0) ==
                          summary->count
                    : table->places[COLUMN_L2] >= 0 || table->fields->len > table->heading_count;
    /* A row with no NaN or Inf counted, but an extreme that is not finite, proves nothing. */
    gboolean has_odd_extreme = (known[COLUMN_MAX] && !is_finite(table, COLUMN_MAX)) ||
                               (known[COLUMN_MIN] && !is_finite(table, COLUMN_MIN));
    if (has_some || ((counted || has_none) && (!has_odd_extreme || summary->count == 0)))
        summary->parts |= TSP_SUMMARY_NONFINITE;
    if ((summary->nan > 0 && !known[COLUMN_NAN]) ||
        (summary->pos_inf > 0 && !known[COLUMN_POS_INF]) ||
        (summary->neg_inf > 0 && !known[COLUMN_NEG_INF]))
        table->host->notice(table->host, "statistic.csv does not count NaN and Inf, so a count of "
                                         "1 stands for 1 or more");
}

static void
take_signs(const StatisticTable *table, TspSummary *summary)
{
    if (!table->known[COLUMN_ZERO] || !table->known[COLUMN_NEGATIVE] ||
        !table->known[COLUMN_POSITIVE])
        return;
    summary->zero = count_or(table, COLUMN_ZERO, 0);
    summary->negative = count_or(table, COLUMN_NEGATIVE, 0);
    summary->positive = count_or(table, COLUMN_POSITIVE, 0);
    uint64_t numbers = summary->zero + summary->negative + summary->positive + summary->nan;
    if (numbers == summary->count && summary->positive >= summary->pos_inf &&
        summary->negative >= summary->neg_inf) {
        summary->positive -= summary->pos_inf;
        summary->negative -= summary->neg_inf;
    } else if (numbers + summary->pos_inf + summary->neg_inf != summary->count) {
        return;
    }
    summary->parts |= TSP_SUMMARY_SIGNS;
}

static int64_t
as_integer(double number, TspDtype dtype)
{
    if (dtype == TSP_U64)
        return number >= 0x1p64 ? -1 : (int64_t)(uint64_t)MAX(number, 0);
    return number >= 0x1p63 ? G_MAXINT64 : (int64_t)MAX(number, -0x1p63);
}

static void
take_summary(const StatisticTable *table, StatisticRow *row)
{
    TspSummary *summary = &row->summary;
    row->has_counts =
        table->known[COLUMN_NAN] && table->known[COLUMN_POS_INF] && table->known[COLUMN_NEG_INF];
    take_nonfinite(table, row->has_counts, summary);
    take_signs(table, summary);
    summary->min = summary->max = summary->std = summary->abs_mean = NAN;
    if (is_finite(table, COLUMN_MIN) && is_finite(table, COLUMN_MAX)) {
        summary->parts |= TSP_SUMMARY_RANGE;
        summary->min = table->numbers[COLUMN_MIN];
        summary->max = table->numbers[COLUMN_MAX];
        summary->integer_min = as_integer(summary->min, row->dtype);
        summary->integer_max = as_integer(summary->max, row->dtype);
    }
    summary->mean = is_finite(table, COLUMN_MEAN) ? table->numbers[COLUMN_MEAN] : NAN;
    summary->l2 = is_finite(table, COLUMN_L2) ? table->numbers[COLUMN_L2] : NAN;
    summary->parts |=
        (isnan(summary->mean) ? 0 : TSP_SUMMARY_MEAN) | (isnan(summary->l2) ? 0 : TSP_SUMMARY_L2);
}

static int64_t
number_or_none(const StatisticTable *table, StatisticColumn column)
{
    return table->known[column] ? (int64_t)table->numbers[column] : -1;
}

/* Returns the invalid column, or COLUMN_COUNT. */
static StatisticColumn
read_row(StatisticTable *table, GStringChunk *strings, DumpEntry *entry)
{
    for (StatisticColumn column = COLUMN_SLOT; column <= COLUMN_POSITIVE; column++) {
        /* The rows are already in order, so a bad task or time does no harm. */
        if (!read_number(table, column) && column >= COLUMN_MAX)
            return column;
    }
    const char *direction = field(table, COLUMN_DIRECTION);
    int64_t slot = number_or_none(table, COLUMN_SLOT);
    gboolean is_input = g_ascii_strcasecmp(direction, "input") == 0;
    if (*field(table, COLUMN_NAME) == '\0')
        return COLUMN_NAME;
    if (!is_input && g_ascii_strcasecmp(direction, "output") != 0)
        return COLUMN_DIRECTION;
    if (slot < 0 || slot > G_MAXINT32)
        return COLUMN_SLOT;

    const char *original_dtype = g_string_chunk_insert_const(strings, field(table, COLUMN_DTYPE));
    const TspDtypeInfo *dtype = entry_dtype(table->host, original_dtype);
    g_autofree StatisticRow *row = row_with_shape(field(table, COLUMN_SHAPE), dtype->size);
    /* A type that MindSpore has no statistics for gets a count of 0. */
    gboolean has_numbers = dtype->dtype != TSP_OPAQUE && count_or(table, COLUMN_ELEMENTS, 1) > 0;
    if (row == NULL || (has_numbers && table->known[COLUMN_ELEMENTS] &&
                        row->summary.count != count_or(table, COLUMN_ELEMENTS, 0)))
        return COLUMN_SHAPE;
    row->dtype = dtype->dtype;
    row->has_data = row->summary.count > 0 && count_or(table, COLUMN_BYTES, 1) > 0;
    if (has_numbers)
        take_summary(table, row);
    if (has_numbers && dtype->epsilon == 0 && row->summary.parts != 0)
        row->summary.parts |= TSP_SUMMARY_NONFINITE;

    *entry = (DumpEntry){.form = FORM_ROW,
                         .file = "statistic.csv",
                         .type = g_string_chunk_insert_const(strings, field(table, COLUMN_TYPE)),
                         .node = g_string_chunk_insert_const(strings, field(table, COLUMN_NAME)),
                         .task = number_or_none(table, COLUMN_TASK),
                         .stream = number_or_none(table, COLUMN_STREAM),
                         .timestamp = number_or_none(table, COLUMN_TIMESTAMP),
                         .direction = is_input ? TSP_INPUT : TSP_OUTPUT,
                         .slot = (int32_t)slot,
                         .dtype = original_dtype,
                         .row = g_steal_pointer(&row)};
    return COLUMN_COUNT;
}

int
statistics_read(const TspHost *host, const char *path, GStringChunk *strings, GArray *entries,
                GPtrArray *rows)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Csv) csv = csv_open(path, &error);
    if (csv == NULL)
        return error != NULL ? damage_report(host, NULL, NULL, "%s", error->message) : 0;

    StatisticTable table = {.host = host, .decimal_mark = csv_decimal_mark(csv)};
    int status = 0;
    for (const GPtrArray *fields; status == 0 && (fields = csv_next(csv)) != NULL;) {
        if (take_header(&table, fields) || table.width == 0)
            continue;
        table.fields = fields;
        DumpEntry entry;
        StatisticColumn bad = COLUMN_COUNT;
        if (fields->len < table.width) {
            status = damage_report(host, NULL, path, "line %u has %u fields, and needs %u",
                                   csv_line(csv), fields->len, table.width);
        } else if ((bad = read_row(&table, strings, &entry)) != COLUMN_COUNT) {
            status = damage_report(host, NULL, path, "line %u: '%s' cannot be its %s",
                                   csv_line(csv), field(&table, bad), headings[bad]);
        } else {
            entry.line = csv_line(csv);
            g_ptr_array_add(rows, (StatisticRow *)entry.row);
            g_array_append_val(entries, entry);
        }
    }
    return table.width > 0 ? status
                           : damage_report(host, NULL, path,
                                           "no line has the headings Op Name, IO, Slot, Data Type "
                                           "and Shape");
}
