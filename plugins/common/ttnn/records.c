#include "plugins/common/ttnn/records.h"

/* A stored measurement has only the tensor's name, and an output is then the likelier one. */
#define COPY_RECORDS(table, condition)                                                             \
    "INSERT OR REPLACE INTO " table " SELECT id, NULL, matches, desired, "                         \
    "coalesce(pcc, matches) FROM (SELECT *, _rowid_ AS place, (SELECT tensor_id FROM seen AS s "   \
    "WHERE s.op = c.op AND s.name = c.name AND (c.slot IS NULL OR s.direction = c.direction AND "  \
    "s.slot = c.slot) ORDER BY s.direction, s.slot) AS id FROM compared AS c) "                    \
    "WHERE id NOT NULL AND " condition " ORDER BY matches DESC, place"

void
records_init(Records *records, Draft *draft)
{
    *records = (Records){draft, .ops = g_hash_table_new(NULL, NULL)};
}

void
records_clear(Records *records)
{
    g_clear_pointer(&records->tensor, g_free);
    g_clear_pointer(&records->ops, g_hash_table_unref);
}

/*
 * `compare` may forgive elements that are outside the tolerance, so its finding decides. But it
 * stops listing the consequences of a fault, and there the tolerance does.
 */
void
records_see_measurement(Records *records, const TspOp *op, const TspMeasurement *measurement)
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
    DRAFT_RUN(records->draft, "INSERT INTO compared VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_INT(op->id), SQL_TEXT(measurement->tensor), direction, slot, SQL_INT(is_local),
              SQL_INT(matches), *tsp_value_get(values, "desired_pcc"),
              *tsp_value_get(values, "pcc"));
}

void
records_see_finding(Records *records, const TspFinding *finding)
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
    DRAFT_RUN(records->draft, "UPDATE compared SET matches = 0 WHERE _rowid_ = ?",
              SQL_INT(records->count));
}

static void
write_error(Records *records, const TspFinding *finding)
{
    uint64_t own = GPOINTER_TO_SIZE(g_hash_table_lookup(records->ops, GSIZE_TO_POINTER(finding->id)));
    const TspOp *op = finding->op ?: &(TspOp){.name = ""};
    g_autofree char *type = g_strconcat(TTNN_OWN_ERROR, finding->kind, NULL);
    DRAFT_RUN(records->draft,
              "INSERT INTO errors VALUES ((SELECT operation_id FROM ops JOIN operations "
              "USING (operation_id) WHERE op = ?1 AND (?2 OR name = ?3)), ?3, ?4, ?5, ?6, '')",
              SQL_INT(own ?: op->id), SQL_INT(own != 0), SQL_TEXT(op->name), SQL_TEXT(type),
              SQL_TEXT(finding->message), SQL_TEXT(op->stack ?: ""));
}

void
records_write(Records *records, const TspResult *result)
{
    draft_run(records->draft, COPY_RECORDS("local_tensor_comparison_records", "is_local"), NULL, 0);
    draft_run(records->draft, COPY_RECORDS("global_tensor_comparison_records", "NOT is_local"), NULL,
              0);
    for (size_t i = 0; i < result->finding_count; i++) {
        if (result->findings[i]->severity == TSP_ERROR)
            write_error(records, result->findings[i]);
    }
}
