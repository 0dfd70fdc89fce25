#include "plugins/analysis/profile/judge.h"

#include <math.h>

enum {
    /* Consecutive calls share the machine's state, so more than this many add no confidence. */
    MOST_INDEPENDENT_CALLS = 16,
    STANDARD_ERRORS = 3,
    CLOCK_NOISE_NS = 1000,
    MOST_CONTROLS = 32,
    QUICKEST_CONTROL_NS = 10000
};

/* As much as a shared or throttled processor was seen to vary between identical runs. */
#define MOST_DRIFT 2.5
/* Of the time of all ops. Among hundreds of small ones, some always differ between runs. */
#define LEAST_SHARE 0.005

static double
median_of(Series *series)
{
    return series != NULL ? series_percentile(series, 50) : 0;
}

/* The standard error of a median is 1.25 times that of a mean. */
static double
standard_error(Series *series)
{
    return 1.25 * series_spread(series) /
           sqrt((double)MIN(series->steady_count, MOST_INDEPENDENT_CALLS));
}

/*
 * Whether `slow` is slower even than `fast` would be if all its calls took `drift` times as long.
 */
static gboolean
exceeds(Series *slow, Series *fast, double drift, double threshold)
{
    double usual = drift * median_of(fast);
    double noise = STANDARD_ERRORS * hypot(standard_error(slow), drift * standard_error(fast));
    /* Other work on the machine delays some calls, and a slower op delays the quickest too. */
    return median_of(slow) - usual > fmax(noise, fmax(threshold * usual, CLOCK_NOISE_NS)) &&
           series_percentile(slow, 10) > usual &&
           slow->least > drift * fast->least * (1 + threshold);
}

ChangeKind
judge_series(Series *now, Series *before, double threshold)
{
    return MIN(now->steady_count, before->steady_count) < FEWEST_CALLS ? CHANGE_TOO_FEW_CALLS
           : exceeds(now, before, 1, threshold)                        ? CHANGE_SLOWER
           : exceeds(before, now, 1, threshold)                        ? CHANGE_FASTER
                                                                       : CHANGE_SAME;
}

static Change
pair_groups(Group *now, Group *before, double threshold)
{
    if (before == NULL)
        return (Change){CHANGE_NEW, now, &now->own};
    gboolean is_one_clock = group_is_on_device(now) == group_is_on_device(before);
    Change change = {0, now, is_one_clock ? &now->own : &now->host,
                     is_one_clock ? &before->own : &before->host};
    change.kind = judge_series(change.now, change.before, threshold);
    return change;
}

/*
 * The costliest ops serve as controls: their times show how the machine itself differed between the
 * runs.
 */
static GPtrArray *
find_controls(const GArray *changes)
{
    GPtrArray *controls = g_ptr_array_new();
    for (guint i = 0; i < changes->len && controls->len < MOST_CONTROLS; i++) {
        Change *change = &g_array_index(changes, Change, i);
        if (change->kind < CHANGE_TOO_FEW_CALLS &&
            fmin(median_of(change->now), median_of(change->before)) >= QUICKEST_CONTROL_NS)
            g_ptr_array_add(controls, change);
    }
    return controls;
}

/* The factor by which the other ops went the same way as this one, with their scatter. */
static double
drift_of_controls(const Change *change, const GPtrArray *controls)
{
    Series logs = {0};
    for (guint i = 0; i < controls->len; i++) {
        const Change *other = controls->pdata[i];
        double slowing = log(median_of(other->now) / median_of(other->before));
        if (other != change &&
            group_is_on_device(other->group) == group_is_on_device(change->group))
            series_add(&logs, change->kind == CHANGE_SLOWER ? slowing : -slowing, TRUE);
    }
    double drift = logs.count > 0 ? exp(fmax(median_of(&logs), 0) + series_spread(&logs)) : 1;
    series_clear(&logs);
    return fmin(drift, MOST_DRIFT);
}

static double
time_difference(const Change *change)
{
    return fabs(median_of(change->now) - median_of(change->before)) *
           (double)change->group->own.count;
}

static void
mark_unclear_changes(GArray *changes, Timings *now, double threshold)
{
    double totals[2] = {0}; /* On the host, and on the device. */
    for (guint i = 0; i < now->groups->len; i++)
        totals[group_is_on_device(now->groups->pdata[i])] += group_cost(now->groups->pdata[i]);
    g_autoptr(GPtrArray) controls = find_controls(changes);
    for (guint i = 0; i < changes->len; i++) {
        Change *change = &g_array_index(changes, Change, i);
        gboolean is_slower = change->kind == CHANGE_SLOWER;
        if (change->kind < CHANGE_SAME &&
            (time_difference(change) < LEAST_SHARE * totals[group_is_on_device(change->group)] ||
             !exceeds(is_slower ? change->now : change->before,
                      is_slower ? change->before : change->now, drift_of_controls(change, controls),
                      threshold)))
            change->kind = CHANGE_UNCLEAR;
    }
}

static int
compare_changes(const void *a, const void *b)
{
    const Change *left = a, *right = b;
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    return (time_difference(left) < time_difference(right)) -
           (time_difference(left) > time_difference(right));
}

GArray *
judge_ops(Timings *now, Timings *before, double threshold)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    for (guint i = 0; i < now->groups->len; i++) {
        Group *group = now->groups->pdata[i];
        Change change =
            pair_groups(group, g_hash_table_lookup(before->by_key, group->key), threshold);
        g_array_append_val(changes, change);
    }
    for (guint i = 0; i < before->groups->len; i++) {
        Group *group = before->groups->pdata[i];
        Change change = {CHANGE_GONE, group, .before = &group->own};
        if (!g_hash_table_contains(now->by_key, group->key))
            g_array_append_val(changes, change);
    }
    mark_unclear_changes(changes, now, threshold);
    g_array_sort(changes, compare_changes);
    return changes;
}
