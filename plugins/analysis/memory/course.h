/* Follows one rank: its steps, its ops, and what they do to its memory. */
#pragma once

#include "plugins/analysis/memory/pool.h"

#include <tenspect/host.h>

/* A step or a round that is under way. */
typedef struct {
    int64_t number;
    uint64_t shapes;   /* A hash of its tensors' shapes. */
    GHashTable *known; /* Those of the earlier ones. */
    uint64_t ended;
} Period;

enum {
    RECENT_OUTPUTS = 16
};

typedef struct {
    int64_t rank;
    Place place;
    GPtrArray *pools;
    GStringChunk *texts;
    GHashTable *samples; /* For each op's name, a kept tensor, whose op a finding can name. */
    Period periods[PACE_COUNT];
    const char *first_op;                  /* Each time it comes again, a round begins. */
    uint64_t round_ops, first_round_ops;   /* Hashes of their names. */
    gboolean is_irregular;                 /* Its rounds differ. */
    struct {
        uint64_t memory_id;
        const char *name;
    } outputs[RECENT_OUTPUTS]; /* Of the latest op, whose allocations may be told afterwards. */
    guint output_count;
    const TspHost *host;
} Course;

Course *course_new(const TspHost *host, int64_t rank, int64_t step);
void course_free(Course *course);
void course_observe(Course *course, const TspEvent *event);
void course_conclude(Course *course);

/* By rounds only where no steps are marked, and the rounds are alike. */
Pace course_pace(const Course *course);
