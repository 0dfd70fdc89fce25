#include "lib/ttnn/records.h"

#include "lib/base/format.h"

/* TT-NN's default. `compare` does not judge by PCC, but the visualizer fails without a number. */
#define DESIRED_PCC 0.9999

/* Of two records for one tensor, a failing one wins. */
#define COPY_RECORDS(scope, verdict, condition)                                                    \
    "INSERT OR IGNORE INTO " scope "_tensor_comparison_records SELECT tensor_id, NULL, " verdict   \
    ", desired, coalesce(pcc, matches) FROM compared "                                             \
    "WHERE tensor_id NOT NULL AND " condition " ORDER BY 3, _rowid_"

static const char *const final_steps[] = {
    /* A stored measurement has only the tensor's name, and an output is then the likelier one. */
    "UPDATE compared AS c SET tensor_id = (SELECT tensor_id FROM seen AS s WHERE s.op = c.op AND "
    "s.name = c.name AND (c.slot IS NULL OR s.direction = c.direction AND s.slot = c.slot) "
    "ORDER BY s.direction, s.slot)",
    COPY_RECORDS("local", "matches", "is_local"), COPY_RECORDS("global", "matches", "NOT is_local"),
    /* The visualizer also fails on a global record that has no local one. */
    COPY_RECORDS("local", "NOT is_blamed", "NOT is_local"),
    /* The visualizer shows only the PCC, which does not detect a wrong scale. */
    "INSERT INTO operation_arguments SELECT operation_id, "
    "iif(is_local, 'local', 'global') || ' comparison: ' || name, "
    "iif(matches, 'passes', 'FAILS') || remark FROM compared JOIN ops USING (op)"};

void
records_init(ComparisonRecords *records, ReportDraft *draft)
{
    *records = (ComparisonRecords){draft, .ops = g_hash_table_new(NULL, NULL)};
}

void
records_clear(ComparisonRecords *records)
{
    g_clear_pointer(&records->tensor, g_free);
    g_clear_pointer(&records->ops, g_hash_table_unref);
}

/*
 * `compare` may accept elements that are outside the tolerance, so its finding decides. Where it
 * has stopped listing the consequences of a fault, the tolerance decides.
 */
void
records_see_measurement(ComparisonRecords *records, const TspOp *op,
                        const TspMeasurement *measurement)
{
    if (op == NULL || measurement->tensor == NULL || !g_str_equal(measurement->name, "error"))
        return;
    const TspValue *values = &measurement->values, *verdict = tsp_value_get(values, "matches");
    gboolean is_local = g_strcmp0(tsp_value_get(values, "basis")->text, "isolated") == 0;
    g_free(records->tensor);
    records->tensor = g_strdup(measurement->tensor);
    records->op = op->id;
    records->elements = tsp_value_get(values, "elements")->integer;
    records->outside = tsp_value_get(values, "count")->integer;
    records->count++;
    gboolean matches = verdict->type != TSP_VALUE_NONE
                           ? verdict->integer != 0
                           : is_local || records->outside == 0 || !records->has_failure;
    const TspTensor *actual = measurement->actual;
    TspValue direction = TSP_NONE(NULL), slot = TSP_NONE(NULL);
    if (actual != NULL) {
        direction = (TspValue)SQL_INT(actual->direction);
        slot = (TspValue)SQL_INT(actual->slot);
    }
    /* Our PCC is over the finite elements, and would show a tensor with NaNs in green. */
    gboolean has_unmatched_nan = tsp_value_get(values, "nan_differs")->integer > 0 ||
                                 tsp_value_get(values, "inf_differs")->integer > 0;
    const TspValue *desired = tsp_value_get(values, "desired_pcc");
    const TspValue *error = tsp_value_get(values, "relative_l2");
    g_autofree char *remark =
        has_unmatched_nan ? g_strdup(", with NaN or Inf where the reference differs")
        : error->type == TSP_VALUE_REAL
            ? g_strconcat(", relative L2 error ", format_digits(error->real, 3).text, NULL)
            : g_strdup("");
    DRAFT_RUN(records->draft, "INSERT INTO compared VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL)",
              SQL_INT(op->id), SQL_TEXT(measurement->tensor), direction, slot, SQL_INT(is_local),
              SQL_INT(matches),
              TSP_REAL(NULL, desired->type == TSP_VALUE_REAL ? desired->real : DESIRED_PCC),
              has_unmatched_nan ? (TspValue)TSP_REAL(NULL, 0) : *tsp_value_get(values, "pcc"),
              SQL_TEXT(remark));
}

void
records_see_finding(ComparisonRecords *records, const TspFinding *finding)
{
    if (finding->severity != TSP_ERROR && finding->cause == 0)
        return;
    records->has_failure = TRUE;
    const TspValue *elements = tsp_value_get(&finding->details, "elements");
    if (!g_str_equal(finding->kind, "mismatch") || records->tensor == NULL ||
        g_strcmp0(finding->tensor, records->tensor) != 0 || elements->type == TSP_VALUE_NONE ||
        elements->integer != records->elements ||
        tsp_value_get(&finding->details, "count")->integer != records->outside)
        return;
    g_hash_table_insert(records->ops, GSIZE_TO_POINTER(finding->id), GSIZE_TO_POINTER(records->op));
    DRAFT_RUN(records->draft, "UPDATE compared SET matches = 0, is_blamed = ? WHERE _rowid_ = ?",
              SQL_INT(finding->cause == 0), SQL_INT(records->count));
}

static void
write_error(ComparisonRecords *records, const TspFinding *finding)
{
    uint64_t own =
        GPOINTER_TO_SIZE(g_hash_table_lookup(records->ops, GSIZE_TO_POINTER(finding->id)));
    const TspOp *op = finding->op ?: &(TspOp){.name = ""};
    g_autofree char *type = g_strconcat(TTNN_OWN_ERROR, finding->kind, NULL);
    DRAFT_RUN(records->draft,
              "INSERT INTO errors VALUES ((SELECT operation_id FROM ops JOIN operations "
              "USING (operation_id) WHERE op = ?1 AND (?2 OR name = ?3)), ?3, ?4, ?5, ?6, '')",
              SQL_INT(own ?: op->id), SQL_INT(own != 0), SQL_TEXT(op->name), SQL_TEXT(type),
              SQL_TEXT(finding->message), SQL_TEXT(op->stack ?: ""));
}

void
records_write(ComparisonRecords *records, const TspResult *result)
{
    for (size_t i = 0; i < G_N_ELEMENTS(final_steps); i++)
        draft_run(records->draft, final_steps[i], NULL, 0);
    for (size_t i = 0; i < result->finding_count; i++) {
        if (result->findings[i]->severity == TSP_ERROR)
            write_error(records, result->findings[i]);
    }
}
