/* A third party's analysis: reports each tensor whose maximum is above a limit. */
#include <tenspect/plugin.h>

typedef struct {
    long hits;
} Limit;

static int
on_event(const TspHost *host, void *state, const TspEvent *event)
{
    if (event->type != TSP_EVENT_TENSOR)
        return 0;
    const TspSummary *summary = host->summary(host, event->tensor, TSP_SUMMARY_RANGE);
    if (summary == NULL || !(summary->max > host->option(host, "above")->real))
        return 0;
    if (host->option(host, "give_up")->integer)
        return host->fail(host, "gave up at %s", event->tensor->name);

    const TspValue details[] = {TSP_REAL("max", summary->max),
                                TSP_INT("hit", ++((Limit *)state)->hits)};
    TspFinding finding = {.kind = "acme.too_large",
                          .message = "above the limit",
                          .op = event->op,
                          .tensor = event->tensor->name,
                          .details = TSP_MAP(NULL, details, 2)};
    return host->report(host, &finding) != 0 ? 0 : -1;
}

static const TspOption options[] = {
    {"above", TSP_OPTION_REAL, "1e1", .help = "the limit"},
    {"give_up", TSP_OPTION_BOOL, .help = "fail instead of reporting"},
    {0},
};

TSP_ANALYSIS(.name = "limit", .summary = "finds large values", .options = options,
             .state_size = sizeof(Limit), .event = on_event);
