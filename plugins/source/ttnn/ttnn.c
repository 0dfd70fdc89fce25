/* Reads TT-NN's memory reports and its profiler's tables. */
#include "lib/files/file-source.h"
#include "lib/ttnn/report.h"
#include "plugins/source/ttnn/operations.h"
#include "plugins/source/ttnn/performance.h"

#include <inttypes.h>

#define SQLITE_MAGIC "SQLite format 3"

typedef struct {
    Performance *performance;
    Report *report;
    GArray *ranks;
    guint next_rank;
    Operations *operations;
} Ttnn;

static TspProbe
ttnn_probe(const TspRequest *request)
{
    if (request->is_folder) {
        g_autofree char *database = g_build_filename(request->path, TTNN_DATABASE, NULL);
        g_autofree char *table = performance_find(request->path);
        return table != NULL || g_file_test(database, G_FILE_TEST_EXISTS) ? TSP_PROBE_YES
                                                                          : TSP_PROBE_NO;
    }
    g_autofree char *name = g_path_get_basename(request->path);
    if (g_str_equal(name, TTNN_DATABASE) || performance_recognize(request))
        return TSP_PROBE_YES;
    return !request->in_folder && request_starts_with(request, SQLITE_MAGIC, sizeof SQLITE_MAGIC)
               ? TSP_PROBE_MAYBE
               : TSP_PROBE_NO;
}

static int
open_path(const TspHost *host, Ttnn *ttnn, const TspRequest *request)
{
    g_autofree char *database = NULL, *table = NULL;
    if (request->is_folder) {
        database = g_build_filename(request->path, TTNN_DATABASE, NULL);
        table = performance_find(request->path);
    } else if (performance_recognize(request)) {
        table = g_strdup(request->path);
    }
    if (table != NULL && (database == NULL || !g_file_test(database, G_FILE_TEST_EXISTS))) {
        ttnn->performance = performance_open(host, table);
        return ttnn->performance != NULL ? 0 : -1;
    }
    if (table != NULL)
        host->notice(host, "%s is read only when it is the path itself", table);
    ttnn->report = report_open(host, database ?: request->path);
    if (ttnn->report == NULL)
        return -1;
    ttnn->ranks = report_ranks(ttnn->report);
    return 0;
}

/* Ops and steps are selected on events, so with a selection the tables cannot be passed whole. */
static gboolean
may_hand_over(const TspHost *host, const TspRequest *request)
{
    return host->option(host, "hand_over_tables")->integer != 0 && !request->in_folder &&
           tsp_value_get(request->select, "ops")->count == 0 &&
           tsp_value_get(request->select, "steps")->count == 0;
}

static int
hand_over(const TspHost *host, const Ttnn *ttnn, const TspValue *chosen)
{
    const int64_t *ranks = (int64_t *)(void *)ttnn->ranks->data;
    int64_t rank = chosen->type != TSP_VALUE_NONE ? chosen->integer : ranks[0];
    gboolean is_present = FALSE;
    for (guint i = 0; i < ttnn->ranks->len; i++)
        is_present |= ranks[i] == rank;
    if (!is_present)
        return host->fail(host, "the report has no rank %" PRId64, rank);
    if (ttnn->ranks->len > 1 && chosen->type == TSP_VALUE_NONE)
        host->notice(host, "this is rank %" PRId64 " of the report's %u; --rank gives another",
                     rank, ttnn->ranks->len);
    const TspValue values[] = {TSP_TEXT("path", ttnn->report->path), TSP_INT("rank", rank)};
    TspMeasurement tables = {TTNN_HAND_OVER, .values = TSP_MAP(NULL, values, G_N_ELEMENTS(values))};
    return host->emit(host, &(TspEvent){TSP_EVENT_MEASUREMENT, .measurement = &tables});
}

static int
next_in_report(const TspHost *host, Ttnn *ttnn, const TspRequest *request)
{
    const TspValue *chosen = tsp_value_get(request->select, "rank");
    if (may_hand_over(host, request))
        return hand_over(host, ttnn, chosen);
    if (ttnn->operations != NULL) {
        int status = operations_next(ttnn->operations);
        if (status == 0)
            g_clear_pointer(&ttnn->operations, operations_free);
        return status < 0 ? -1 : 1;
    }
    if (ttnn->next_rank == ttnn->ranks->len || !report_require(ttnn->report, TABLE_OPERATIONS))
        return 0;
    if (host->has_analysis(host, "memory"))
        host->notice(host, "TT-NN gives a buffer's size and address within one bank");
    ttnn->report->rank = g_array_index(ttnn->ranks, int64_t, ttnn->next_rank++);
    if (chosen->type == TSP_VALUE_NONE || chosen->integer == ttnn->report->rank)
        ttnn->operations = operations_new(ttnn->report);
    return 1;
}

static int
ttnn_next(const TspHost *host, void *state, const TspRequest *request)
{
    Ttnn *ttnn = state;
    if (ttnn->report == NULL && ttnn->performance == NULL && open_path(host, ttnn, request) < 0)
        return -1;
    if (ttnn->performance != NULL)
        return performance_next(ttnn->performance);
    int status = ttnn->report->failed ? -1 : next_in_report(host, ttnn, request);
    return ttnn->report->failed ? -1 : status;
}

static void
ttnn_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Ttnn *ttnn = state;
    g_clear_pointer(&ttnn->performance, performance_free);
    g_clear_pointer(&ttnn->operations, operations_free);
    g_clear_pointer(&ttnn->ranks, g_array_unref);
    g_clear_pointer(&ttnn->report, report_free);
}

static const TspOption options[] = {
    MAX_EXPANDED_OPTION,
    {"hand_over_tables", TSP_OPTION_BOOL, "false",
     "play no events, and let the ttnn-json analysis read a report's tables itself",
     TSP_OPTION_HIDDEN},
    {0},
};

TSP_SOURCE(.name = "ttnn", .summary = "reads TT-NN's memory reports and performance tables",
           .options = options, .state_size = sizeof(Ttnn), .close = ttnn_close,
           .extensions = "sqlite|csv", .probe = ttnn_probe, .next = ttnn_next);
