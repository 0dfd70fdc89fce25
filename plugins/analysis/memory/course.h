/* Follows one rank: its steps, its ops, and what they do to its memory. */
#pragma once

#include "plugins/analysis/memory/pool.h"
#include "plugins/analysis/memory/rounds.h"

#include <tenspect/host.h>

enum {
    RECENT_OUTPUTS = 16
};

typedef struct {
    int64_t rank;
    Place place;
    uint64_t latest_op; /* The id of the one at `place`. */
    GPtrArray *pools;
    GStringChunk *texts;
    GHashTable *samples;      /* For each op's name, a kept tensor, whose op a finding can name. */
    uint64_t step_shapes;     /* A hash of the shapes in this step. */
    GHashTable *known_shapes; /* Those of the earlier ones. */
    uint64_t periods;         /* Steps that have ended; in the end, perhaps rounds. */
    GArray *beats;            /* Beat. NULL once a second step has begun. */
    Rounds rounds;            /* Among them, once the course is concluded. */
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

static inline Pace
course_pace(const Course *course)
{
    return course->beats != NULL ? BY_ROUND : BY_STEP;
}
