#include "plugins/analysis/profile/changes.h"

#include "plugins/analysis/profile/report.h"

#include <math.h>

enum {
    FEWEST_CALLS = 4,
    /* Calls that follow each other share the machine's state, so more of them prove no more. */
    MOST_INDEPENDENT_CALLS = 16,
    STANDARD_ERRORS = 5,
    CLOCK_NOISE_NS = 1000
};

typedef enum {
    CHANGE_SLOWER,
    CHANGE_FASTER,
    CHANGE_SAME,
    CHANGE_TOO_FEW_CALLS,
    CHANGE_NEW,
    CHANGE_GONE,
    CHANGE_KINDS
} ChangeKind;

static const char *const kind_names[CHANGE_KINDS] = {"slower",        "faster", "same",
                                                     "too_few_calls", "new",    "gone"};

typedef struct {
    ChangeKind kind;
    const Group *group;
    double now, before, noise; /* Of the median call. */
} Change;

/* That of a median is 1.25 times that of a mean. */
static double
standard_error(Series *series)
{
    return 1.25 * series_spread(series) /
           sqrt((double)MIN(series->steady_count, MOST_INDEPENDENT_CALLS));
}

static ChangeKind
judge(Series *now, Series *before, double threshold, Change *change)
{
    change->now = series_percentile(now, 50);
    change->before = series_percentile(before, 50);
    if (MIN(now->steady_count, before->steady_count) < FEWEST_CALLS)
        return CHANGE_TOO_FEW_CALLS;
    change->noise = fmax(STANDARD_ERRORS * hypot(standard_error(now), standard_error(before)),
                         fmax(threshold * fmin(change->now, change->before), CLOCK_NOISE_NS));
    gboolean is_slower = change->now > change->before;
    Series *slow = is_slower ? now : before, *fast = is_slower ? before : now;
    /* Other work on the machine delays some calls, and a slower op delays the quickest too. */
    if (fabs(change->now - change->before) <= change->noise ||
        series_percentile(slow, 10) <= fmax(series_percentile(fast, 50),
                                            series_percentile(fast, 10) * (1 + threshold)))
        return CHANGE_SAME;
    return is_slower ? CHANGE_SLOWER : CHANGE_FASTER;
}

static Change
compare_groups(Group *now, Group *before, double threshold)
{
    Change change = {CHANGE_NEW, now, .now = series_percentile(group_series(now), 50)};
    if (before != NULL && now->device.count > 0 && before->device.count > 0)
        change.kind = judge(&now->device, &before->device, threshold, &change);
    else if (before != NULL)
        change.kind = judge(&now->host, &before->host, threshold, &change);
    return change;
}

static double
time_lost(const Change *change)
{
    return (change->now - change->before) * (double)change->group->own.count;
}

static int
compare_changes(const void *a, const void *b)
{
    const Change *left = a, *right = b;
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    return (fabs(time_lost(left)) < fabs(time_lost(right))) -
           (fabs(time_lost(left)) > fabs(time_lost(right)));
}

static GArray *
pair_up(Timings *now, Timings *before, double threshold)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    for (guint i = 0; i < now->groups->len; i++) {
        Group *group = now->groups->pdata[i];
        Change change =
            compare_groups(group, g_hash_table_lookup(before->by_key, group->key), threshold);
        g_array_append_val(changes, change);
    }
    for (guint i = 0; i < before->groups->len; i++) {
        Group *group = before->groups->pdata[i];
        Change change = {CHANGE_GONE, group, .before = series_percentile(group_series(group), 50)};
        if (!g_hash_table_contains(now->by_key, group->key))
            g_array_append_val(changes, change);
    }
    g_array_sort(changes, compare_changes);
    return changes;
}

static TspValue
optional_time(const char *key, gboolean is_known, double time)
{
    return is_known ? (TspValue)TSP_INT(key, llround(time)) : (TspValue)TSP_NONE(key);
}

static void
add_row(const TspHost *host, const Change *change)
{
    const TspValue items[] = {
        TSP_TEXT("op", change->group->name),
        TSP_INT("rank", change->group->rank),
        TSP_TEXT("shape", change->group->shape),
        TSP_TEXT("change", kind_names[change->kind]),
        optional_time("p50_ns", change->kind != CHANGE_GONE, change->now),
        optional_time("against_p50_ns", change->kind != CHANGE_NEW, change->before),
        optional_time("noise_ns", change->kind <= CHANGE_SAME, change->noise),
    };
    host->row(host, "changes", &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
}

static void
add_line(Table *table, const Timings *now, const Change *change)
{
    g_autofree char *ratio =
        g_strconcat("x", format_digits(change->now / change->before, 3).text, NULL);
    table_add(table, kind_names[change->kind]);
    report_add_identity(table, now, change->group);
    table_add(table, format_duration(change->before).text);
    table_add(table, "->");
    table_add(table, format_duration(change->now).text);
    table_add(table, ratio);
}

static int
report_slower(const TspHost *host, const char *path, const Change *worst, guint count)
{
    g_autofree char *name = format_printable(worst->group->name);
    g_autofree char *others =
        g_strdup_printf("\n%s slower too", format_count(count - 1, "other op").text);
    g_autofree char *message = g_strdup_printf(
        "%s is slower than in %s: a call takes %s, and took %s%s", name, path,
        format_duration(worst->now).text, format_duration(worst->before).text,
        count > 1 ? others : "");
    const TspValue details[] = {TSP_TEXT("op", worst->group->name), TSP_INT("ops", count)};
    TspFinding finding = {.kind = "slower",
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    return host->report(host, &finding) != 0 ? 0 : -1;
}

int
changes_report(const TspHost *host, Timings *now, Timings *before)
{
    g_autofree char *path =
        format_printable(tsp_value_get(host->option(host, "against"), "path")->text);
    g_autoptr(GArray) changes = pair_up(now, before, host->option(host, "threshold")->real);
    g_autoptr(Table) table = table_new("llllrlrl");
    guint counts[CHANGE_KINDS] = {0};
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        add_row(host, change);
        if (counts[change->kind]++ < host->option(host, "top")->integer && change->kind < CHANGE_SAME)
            add_line(table, now, change);
    }
    if (counts[CHANGE_NEW] == now->groups->len)
        return host->fail(host, "nothing was compared: %s has no timed op of the same name and shapes",
                          path);
    if (counts[CHANGE_SLOWER] + counts[CHANGE_FASTER] + counts[CHANGE_SAME] == 0)
        return host->fail(host, "nothing was compared: to tell a change from noise, both runs must "
                                "call an op at least %d times", FEWEST_CALLS + 1);

    g_autofree char *lines = table_format(table, "  ");
    host->print(host, "\nAgainst %s: %u slower, %u faster, %u within the noise", path,
                counts[CHANGE_SLOWER], counts[CHANGE_FASTER], counts[CHANGE_SAME]);
    static const char *const remarks[] = {"with too few calls to tell", "only here", "only there"};
    for (ChangeKind kind = CHANGE_TOO_FEW_CALLS; kind < CHANGE_KINDS; kind++) {
        if (counts[kind] > 0)
            host->print(host, ", %u %s", counts[kind], remarks[kind - CHANGE_TOO_FEW_CALLS]);
    }
    host->print(host, "\n%s%s", *lines != '\0' ? "\n" : "", lines);
    return counts[CHANGE_SLOWER] > 0
               ? report_slower(host, path, &g_array_index(changes, Change, 0), counts[CHANGE_SLOWER])
               : 0;
}
