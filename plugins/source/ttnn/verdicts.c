#include "plugins/source/ttnn/verdicts.h"

#include "lib/base/format.h"

#include <inttypes.h>

enum {
    LOCAL,
    GLOBAL
};

struct Verdicts {
    Report *report;
    Rows *records[2], *errors;
    GHashTable *tensors, *operations; /* The ids whose rows have been taken. */
    gboolean is_wanted, is_ours;
    uint64_t first_failure, passed;
};

Verdicts *
verdicts_new(Report *report)
{
    Verdicts *verdicts = g_new0(Verdicts, 1);
    verdicts->report = report;
    verdicts->records[LOCAL] = rows_new(report, TABLE_LOCAL, NULL);
    verdicts->records[GLOBAL] = rows_new(report, TABLE_GLOBAL, NULL);
    verdicts->errors = rows_new(report, TABLE_ERRORS, NULL);
    verdicts->tensors = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    verdicts->operations = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    verdicts->is_wanted = (report->host->wanted(report->host) & TSP_WANT_FINDINGS) != 0;
    verdicts->is_ours = report_is_ours(report->path);
    return verdicts;
}

void
verdicts_free(Verdicts *verdicts)
{
    rows_free(verdicts->records[LOCAL]);
    rows_free(verdicts->records[GLOBAL]);
    rows_free(verdicts->errors);
    g_hash_table_unref(verdicts->tensors);
    g_hash_table_unref(verdicts->operations);
    g_free(verdicts);
}

/* Anything but an explicit pass counts as a failure. */
static gboolean
matches(const Rows *record)
{
    TspValue cell = rows_cell(record, RECORD_MATCHES);
    return cell.type == TSP_VALUE_TEXT ? g_ascii_strcasecmp(cell.text, "true") == 0
                                       : cell.integer != 0 || cell.real != 0;
}

static TspValue
number_in(const Rows *record, int column, const char *key)
{
    TspValue cell = rows_cell(record, column);
    return cell.type == TSP_VALUE_INT    ? (TspValue)TSP_REAL(key, cell.integer)
           : cell.type == TSP_VALUE_REAL ? (TspValue)TSP_REAL(key, cell.real)
                                         : (TspValue)TSP_NONE(key);
}

static Word
format_pcc(const TspValue *pcc)
{
    return pcc->type == TSP_VALUE_REAL ? format_real(pcc->real) : (Word){"unknown"};
}

static int
take_record(Verdicts *verdicts, const Rows *record, int scope, const TspOp *op, const char *name)
{
    const TspHost *host = verdicts->report->host;
    const TspValue items[] = {number_in(record, RECORD_ACTUAL, "pcc"),
                              number_in(record, RECORD_DESIRED, "desired_pcc"),
                              TSP_TEXT("basis", scope == LOCAL ? "isolated" : "accumulated"),
                              TSP_FLAG("matches", matches(record)),
                              rows_cell(record, RECORD_GOLDEN),
                              TSP_TEXT("pattern", "unexplained")};
    TspMeasurement error = {"error", .tensor = name, TSP_MAP(NULL, items, G_N_ELEMENTS(items) - 1)};
    if (host->emit(host, &(TspEvent){TSP_EVENT_MEASUREMENT, op, .measurement = &error}) < 0)
        return -1;
    verdicts->passed += matches(record);
    if (matches(record) || !verdicts->is_wanted)
        return 0;

    const char *scope_name = scope == LOCAL ? "local" : "global";
    g_autofree char *message =
        verdicts->is_ours
            ? g_strdup_printf("%s failed its %s comparison before the export", name, scope_name)
            : g_strdup_printf("TT-NN's own verdict: %s fails its %s comparison, with a PCC of %s "
                              "where %s is wanted",
                              name, scope_name, format_pcc(&items[0]).text,
                              format_pcc(&items[1]).text);
    /* A global comparison includes the error of all earlier operations. */
    uint64_t id =
        host->report(host, &(TspFinding){.cause = scope == GLOBAL ? verdicts->first_failure : 0,
                                         .kind = "mismatch",
                                         .message = message,
                                         .op = op,
                                         .tensor = name,
                                         .details = TSP_MAP(NULL, items, G_N_ELEMENTS(items)),
                                         .flags = TSP_FINDING_STORED});
    verdicts->first_failure = verdicts->first_failure ?: id;
    return id != 0 ? 0 : -1;
}

int
verdicts_on_tensor(Verdicts *verdicts, int64_t id, const TspOp *op, const char *name)
{
    for (int scope = LOCAL; scope <= GLOBAL; scope++) {
        if (!rows_find_last(verdicts->records[scope], id))
            continue;
        g_hash_table_add(verdicts->tensors, g_memdup2(&id, sizeof id));
        if (take_record(verdicts, verdicts->records[scope], scope, op, name) < 0)
            return -1;
    }
    return 0;
}

static char *
printable_lines(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_autofree char *raw = *line;
        *line = format_printable(raw);
    }
    return g_strjoinv("\n", lines);
}

static int
take_error(Verdicts *verdicts, const Rows *error, const TspOp *op)
{
    const TspHost *host = verdicts->report->host;
    const char *type = rows_text(error, ERROR_TYPE) ?: "an error";
    const char *said = rows_text(error, ERROR_MESSAGE) ?: "";
    gboolean is_ours = g_str_has_prefix(type, TTNN_OWN_ERROR) && !g_str_equal(type, TTNN_OWN_ERROR);
    g_autofree char *kind = format_printable(is_ours ? type + strlen(TTNN_OWN_ERROR) : "crash");
    g_autofree char *text =
        is_ours ? g_strdup(said) : g_strdup_printf("TT-NN raised %s: %s", type, said);
    g_autofree char *message = printable_lines(g_strchomp(text));
    TspFinding finding = {.kind = kind, .message = message, .op = op, .flags = TSP_FINDING_STORED};
    return !verdicts->is_wanted || host->report(host, &finding) != 0 ? 0 : -1;
}

int
verdicts_on_operation(Verdicts *verdicts, int64_t id, const TspOp *op)
{
    for (rows_seek(verdicts->errors, id); rows_next(verdicts->errors);) {
        g_hash_table_add(verdicts->operations, g_memdup2(&id, sizeof id));
        if (take_error(verdicts, verdicts->errors, op) < 0)
            return -1;
    }
    return 0;
}

static gboolean
was_taken(GHashTable *taken, const Rows *rows)
{
    return g_hash_table_contains(taken, &(int64_t){rows_integer(rows, COLUMN_ID)});
}

int
verdicts_conclude(Verdicts *verdicts)
{
    Report *report = verdicts->report;
    for (int scope = LOCAL; scope <= GLOBAL; scope++) {
        g_autoptr(Rows) records =
            rows_new(report, scope == LOCAL ? TABLE_LOCAL : TABLE_GLOBAL, NULL);
        while (rows_next(records)) {
            if (was_taken(verdicts->tensors, records))
                continue;
            int64_t id = rows_integer(records, COLUMN_ID);
            g_autofree char *name = g_strdup_printf("tensor_%" PRId64, id);
            report_warn(report, "a comparison record names the unknown tensor %" PRId64, id);
            if (take_record(verdicts, records, scope, NULL, name) < 0)
                return -1;
        }
    }
    g_autoptr(Rows) errors = rows_new(report, TABLE_ERRORS, NULL);
    while (rows_next(errors)) {
        if (!was_taken(verdicts->operations, errors) && take_error(verdicts, errors, NULL) < 0)
            return -1;
    }
    if (verdicts->is_wanted && !verdicts->is_ours && verdicts->passed > 0 &&
        verdicts->first_failure == 0)
        report->host->notice(report->host, "by TT-NN's own verdict, rank %" PRId64 " passes its %s",
                             report->rank, format_count(verdicts->passed, "comparison").text);
    return 0;
}
