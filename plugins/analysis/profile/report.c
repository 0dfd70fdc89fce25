#include "plugins/analysis/profile/report.h"

#include "plugins/common/json.h"
#include "plugins/common/quantity.h"

#include <inttypes.h>
#include <math.h>

enum {
    WIDEST_SHAPE = 36
};

typedef struct {
    uint64_t calls;
    double cost, first_excess, compiling;
    gboolean on_device, has_nesting, has_steady;
} Totals;

static Totals
add_up(Timings *timings)
{
    Totals totals = {0};
    for (guint i = 0; i < timings->groups->len; i++) {
        Group *group = timings->groups->pdata[i];
        totals.calls += group->own.count;
        totals.cost += group_cost(group);
        totals.first_excess += series_first_excess(&group->own);
        totals.on_device |= group->device.count > 0;
        totals.has_nesting |= group->device.count == 0 && group->own.total < group->host.total;
        totals.has_steady |= group->own.steady_count > 0;
    }
    for (guint i = 0; i < timings->compilations->len; i++)
        totals.compiling += (double)((Compilation *)timings->compilations->pdata[i])->time;
    return totals;
}

static double
share_of(Group *group, const Totals *totals)
{
    return totals->cost > 0 ? group_cost(group) / totals->cost : 0;
}

static double
bytes_a_call(const Group *group)
{
    return fmin(group->bytes / (double)group->own.count, 0x1p62);
}

/* In bytes a second, for the median call. 0 where it is unknown. */
static double
bandwidth_of(Group *group)
{
    double median = series_percentile(group_series(group), 50);
    return median > 0 ? bytes_a_call(group) / median * 1e9 : 0;
}

static void
add_op_row(Group *group, const Totals *totals, RowFn add, const void *context)
{
    SeriesRow host, device;
    double bandwidth = bandwidth_of(group);
    const TspValue items[] = {
        TSP_TEXT("op", group->name),
        TSP_TEXT("type", group->type),
        TSP_INT("rank", group->rank),
        TSP_TEXT("shape", group->shape),
        TSP_INT("count", group->own.count),
        TSP_INT("own_ns", llround(group->own.total)),
        TSP_REAL("share", share_of(group, totals)),
        TSP_INT("bytes", bytes_a_call(group)),
        bandwidth > 0 ? (TspValue)TSP_REAL("bytes_per_second", bandwidth)
                      : (TspValue)TSP_NONE("bytes_per_second"),
        series_row(&group->host, "host", &host),
        series_row(&group->device, "device", &device),
    };
    add(context, "ops", &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
}

void
report_rows(Timings *timings, RowFn add, const void *context)
{
    Totals totals = add_up(timings);
    SeriesRow steps;
    const TspValue items[] = {
        TSP_INT("calls", totals.calls),
        TSP_INT("untimed_calls", timings->untimed),
        TSP_INT("total_ns", llround(totals.cost + totals.first_excess)),
        TSP_INT("first_excess_ns", llround(totals.first_excess)),
        json_optional("compile_ns", timings->compilations->len > 0, llround(totals.compiling)),
        series_row(&timings->steps, "step", &steps),
    };
    add(context, "time", &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
    for (guint i = 0; i < timings->compilations->len; i++) {
        const Compilation *compilation = timings->compilations->pdata[i];
        const TspValue pair[] = {TSP_TEXT("op", compilation->launch),
                                 TSP_INT("host_ns", compilation->time)};
        add(context, "compilations", &(TspValue)TSP_MAP(NULL, pair, G_N_ELEMENTS(pair)));
    }
    for (guint i = 0; i < timings->groups->len; i++)
        add_op_row(timings->groups->pdata[i], &totals, add, context);
}

void
report_add_identity(Table *table, const Timings *timings, const Group *group)
{
    g_autofree char *rank = g_strdup_printf("rank %" PRId64, group->rank);
    g_autofree char *shape = strlen(group->shape) > WIDEST_SHAPE
                                 ? g_strdup_printf("%.*s...", WIDEST_SHAPE - 3, group->shape)
                                 : g_strdup(group->shape);
    table_add(table, group->name);
    table_add(table, timings->has_ranks ? rank : "");
    table_add(table, shape);
}

static void
add_duration(Table *table, gboolean is_known, double time)
{
    table_add(table, is_known ? format_duration(time).text : "");
}

static void
add_line(Table *table, const Timings *timings, Group *group, const Totals *totals)
{
    Series *series = group_series(group);
    char number[32];
    report_add_identity(table, timings, group);
    g_snprintf(number, sizeof number, "%" PRIu64, group->own.count);
    table_add(table, number);
    add_duration(table, TRUE, series->total);
    add_duration(table, totals->has_nesting, group->own.total);
    g_ascii_formatd(number, sizeof number, "%.1f", 100 * share_of(group, totals));
    g_strlcat(number, "%", sizeof number);
    table_add(table, number);
    add_duration(table, series_has_first(series), series->first);
    static const double shown[] = {0, 50, 90, 99, 100};
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++)
        add_duration(table, series->steady_count > 0, series_percentile(series, shown[i]));
    add_duration(table, totals->on_device && group->host.count > 0,
                 series_percentile(&group->host, 50));
    table_add(table, group->bytes > 0 ? quantity_format_bytes((uint64_t)bytes_a_call(group)).text : "");
    double bandwidth = bandwidth_of(group);
    table_add(table, bandwidth > 0 ? format_digits(bandwidth / 1e9, 3).text : "");
}

static void
print_heading(const TspHost *host, Timings *timings, const Totals *totals)
{
    host->print(host, "Time: %s in %s", format_duration(totals->cost).text,
                format_count(totals->calls, "call").text);
    if (totals->on_device)
        host->print(host, ", on the device's clock");
    if (totals->first_excess > 0)
        host->print(host, "; first calls took %s more", format_duration(totals->first_excess).text);
    if (timings->compilations->len > 0)
        host->print(host, "; compiling took %s", format_duration(totals->compiling).text);
    host->print(host, "\n");
    if (timings->steps.steady_count < 2)
        return;
    host->print(host, "The ops of one step:");
    for (int i = 0; i < PERCENTILE_COUNT; i++)
        host->print(host, "%s p%d %s", i > 0 ? "," : "", series_percents[i],
                    format_duration(series_percentile(&timings->steps, series_percents[i])).text);
    host->print(host, "\n");
}

void
report_print(const TspHost *host, Timings *timings, guint most)
{
    Totals totals = add_up(timings);
    print_heading(host, timings, &totals);
    g_autoptr(Table) table = table_new("lllrrrrrrrrrrrrr");
    const char *const headings[] = {"op",
                                    "",
                                    "shapes",
                                    "calls",
                                    "total",
                                    totals.has_nesting ? "own" : "",
                                    "share",
                                    timings->is_warm ? "" : "first",
                                    totals.has_steady ? "p0" : "",
                                    totals.has_steady ? "p50" : "",
                                    totals.has_steady ? "p90" : "",
                                    totals.has_steady ? "p99" : "",
                                    totals.has_steady ? "p100" : "",
                                    totals.on_device ? "host p50" : "",
                                    "moved",
                                    "GB/s"};
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, headings[i]);
    double rest = 0;
    for (guint i = 0; i < timings->groups->len; i++) {
        if (i < most)
            add_line(table, timings, timings->groups->pdata[i], &totals);
        else
            rest += share_of(timings->groups->pdata[i], &totals);
    }
    g_autofree char *text = table_format(table, "  ");
    host->print(host, "\n%s", text);
    if (timings->groups->len > most)
        host->print(host, "  and %u more, with %s%% of the time\n", timings->groups->len - most,
                    format_digits(100 * rest, 3).text);
}
