/* The 22 conditions, each of which is a few thresholds on statistics. */
#pragma once

#include <glib.h>

typedef enum {
    STAT_MAX,
    STAT_MIN,
    STAT_MAX_MIN,
    STAT_ABS_MAX,
    STAT_MEAN,
    STAT_ABS_MEAN,
    STAT_SD,
    STAT_ZERO_PERCENTAGE,
    STAT_RANGE_PERCENTAGE,
    STAT_UPDATE_RATIO,
    STAT_CHANGED, /* 1 or 0, as is the next. */
    STAT_OVERFLOWED,
    STAT_NAN_COUNT,
    STAT_INF_COUNT,
    STAT_NONFINITE_COUNT
} Statistic;

typedef enum {
    ABOVE,
    BELOW,
    AT_LEAST
} Comparison;

typedef struct {
    const char *name;
    Statistic statistic;
    Comparison comparison;
    double limit;
} Threshold;

/* Those that a user can set, with what each one's statistic is called. */
#define BOTH_WAYS(X, name, statistic, words)                                                       \
    X(name "_gt", statistic, ABOVE, words " is above this")                                        \
    X(name "_lt", statistic, BELOW, words " is below this")
#define EACH_THRESHOLD(X)                                                                          \
    BOTH_WAYS(X, "max", STAT_MAX, "the maximum")                                                   \
    BOTH_WAYS(X, "min", STAT_MIN, "the minimum")                                                   \
    BOTH_WAYS(X, "max_min", STAT_MAX_MIN, "max - min")                                             \
    BOTH_WAYS(X, "abs_max", STAT_ABS_MAX, "the largest magnitude")                                 \
    BOTH_WAYS(X, "mean", STAT_MEAN, "the mean")                                                    \
    BOTH_WAYS(X, "abs_mean", STAT_ABS_MEAN, "the mean magnitude")                                  \
    BOTH_WAYS(X, "sd", STAT_SD, "the sample standard deviation")                                   \
    BOTH_WAYS(X, "zero_percentage", STAT_ZERO_PERCENTAGE, "the percentage of zeros")               \
    X("zero_percentage_ge", STAT_ZERO_PERCENTAGE, AT_LEAST, "it is at least this")                 \
    BOTH_WAYS(X, "range_percentage", STAT_RANGE_PERCENTAGE, "the percentage in the range")         \
    BOTH_WAYS(X, "abs_mean_update_ratio", STAT_UPDATE_RATIO,                                       \
              "mean |change| / (mean |previous| + epsilon)")

enum {
    CONDITION_INIT = 14,
    CONDITION_NOT_CHANGED = 20,
    CONDITION_RANGE = 21,
    CONDITION_COUNT = 22,
    MOST_PARAMETERS = 6
};

typedef struct {
    const char *name;
    /* `param`, and the value of `--watch`, stand for the first. */
    const char *parameters[MOST_PARAMETERS + 1];
    Threshold implied; /* If it has a name, it applies where the user sets no threshold. */
} Condition;

/* By MindSpore's numbers. */
extern const Condition conditions[CONDITION_COUNT];
/* Ends with a NULL name. */
extern const Threshold settable_thresholds[];

/* By name in any case, or by number. NULL if there is none. */
const Condition *condition_find(const char *text);
const Threshold *threshold_find(const char *name);
gboolean threshold_holds(const Threshold *threshold, double actual);
