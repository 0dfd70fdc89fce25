#include "plugins/analysis/watchpoints/conditions.h"

const Condition conditions[CONDITION_COUNT] = {
    {"has_nan", .implied = {"nan_count", STAT_NAN_COUNT, ABOVE, 0}},
    {"has_inf", .implied = {"inf_count", STAT_INF_COUNT, ABOVE, 0}},
    {"is_overflow", .implied = {"overflowed", STAT_OVERFLOWED, ABOVE, 0}},
    {"max_gt", {"max_gt"}},
    {"max_lt", {"max_lt"}},
    {"min_gt", {"min_gt"}},
    {"min_lt", {"min_lt"}},
    {"max_min_gt", {"max_min_gt"}},
    {"max_min_lt", {"max_min_lt"}},
    {"mean_gt", {"mean_gt"}},
    {"mean_lt", {"mean_lt"}},
    {"sd_gt", {"sd_gt"}},
    {"sd_lt", {"sd_lt"}},
    {"general_overflow", .implied = {"nonfinite_count", STAT_NONFINITE_COUNT, ABOVE, 0}},
    [CONDITION_INIT] = {"init", {"zero_percentage_ge", "max_gt", "min_lt"}},
    {"too_large", {"abs_mean_gt", "max_gt", "min_gt", "mean_gt", "abs_max_gt"}},
    {"too_small", {"abs_mean_lt", "max_lt", "min_lt", "mean_lt", "abs_max_lt"}},
    {"all_zero",
     {"zero_percentage_ge"},
     {"zero_percentage_ge", STAT_ZERO_PERCENTAGE, AT_LEAST, 100}},
    {"change_too_large",
     {"abs_mean_update_ratio_gt", "epsilon"},
     {"abs_mean_update_ratio_gt", STAT_UPDATE_RATIO, ABOVE, 0.1}},
    {"change_too_small",
     {"abs_mean_update_ratio_lt", "epsilon"},
     {"abs_mean_update_ratio_lt", STAT_UPDATE_RATIO, BELOW, 1e-4}},
    [CONDITION_NOT_CHANGED] = {"not_changed",
                               {"rtol", "atol", "equal_nan"},
                               {"changed", STAT_CHANGED, BELOW, 1}},
    [CONDITION_RANGE] = {"range",
                         {"range_percentage_lt", "range_percentage_gt", "max_min_lt", "max_min_gt",
                          "range_start_inclusive", "range_end_inclusive"}},
};

#define AS_THRESHOLD(name, statistic, comparison, help) {name, statistic, comparison},
const Threshold settable_thresholds[] = {EACH_THRESHOLD(AS_THRESHOLD){0}};

const Condition *
condition_find(const char *text)
{
    guint64 number = 0;
    if (g_ascii_string_to_unsigned(text, 10, 0, CONDITION_COUNT - 1, &number, NULL))
        return &conditions[number];
    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        if (g_ascii_strcasecmp(text, conditions[i].name) == 0)
            return &conditions[i];
    }
    return NULL;
}

const Threshold *
threshold_find(const char *name)
{
    for (const Threshold *threshold = settable_thresholds; threshold->name != NULL; threshold++) {
        if (g_ascii_strcasecmp(name, threshold->name) == 0)
            return threshold;
    }
    return NULL;
}

gboolean
threshold_holds(const Threshold *threshold, double actual)
{
    return threshold->comparison == ABOVE   ? actual > threshold->limit
           : threshold->comparison == BELOW ? actual < threshold->limit
                                            : actual >= threshold->limit;
}
