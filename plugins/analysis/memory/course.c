#include "plugins/analysis/memory/course.h"

#include "plugins/common/memory.h"

Course *
course_new(const TspHost *host, int64_t rank, int64_t step)
{
    Course *course = g_new(Course, 1);
    *course = (Course){
        rank,
        {.step = step},
        g_ptr_array_new_with_free_func((GDestroyNotify)pool_free),
        g_string_chunk_new(4096),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)host->release),
        {{step, .known = g_hash_table_new(NULL, NULL)}, {.known = g_hash_table_new(NULL, NULL)}},
        .host = host,
    };
    return course;
}

void
course_free(Course *course)
{
    g_ptr_array_unref(course->pools);
    g_hash_table_unref(course->samples);
    g_string_chunk_free(course->texts);
    for (Pace pace = 0; pace < PACE_COUNT; pace++)
        g_hash_table_unref(course->periods[pace].known);
    g_free(course);
}

static uint64_t
mix(uint64_t hash, uint64_t word)
{
    return ((hash << 23 | hash >> 41) ^ word) * 0x9e3779b97f4a7c15u + 1;
}

static const char *
intern(Course *course, const char *text)
{
    return g_string_chunk_insert_const(course->texts, text);
}

Pace
course_pace(const Course *course)
{
    gboolean has_steps = course->periods[BY_STEP].ended > 1;
    return has_steps || course->is_irregular ? BY_STEP : BY_ROUND;
}

static void
end_period(Course *course, Pace pace)
{
    Period *period = &course->periods[pace];
    gboolean is_new = g_hash_table_add(period->known, GSIZE_TO_POINTER(period->shapes));
    for (guint i = 0; i < course->pools->len; i++)
        pool_mark(course->pools->pdata[i], pace, period->number, is_new);
    period->shapes = 0;
    period->ended++;
}

static void
begin_period(Course *course, Pace pace, int64_t number)
{
    if (pace == BY_ROUND && (course->periods[BY_STEP].ended > 1 || course->is_irregular))
        return;
    end_period(course, pace);
    course->periods[pace].number = number;
    for (guint i = 0; i < course->pools->len; i++)
        pool_forget_releases(course->pools->pdata[i]);
}

static void
enter_step(Course *course, int64_t step)
{
    if (step != course->place.step)
        begin_period(course, BY_STEP, step);
    course->place.step = step;
}

static void
begin_op(Course *course, const TspOp *op)
{
    enter_step(course, op->step);
    course->place.op = intern(course, op->name);
    course->place.position++;
    course->output_count = 0;
    if (op->parent != 0)
        return;
    if (course->place.op == course->first_op) {
        course->first_round_ops = course->first_round_ops ?: course->round_ops;
        course->is_irregular |= course->round_ops != course->first_round_ops;
        course->round_ops = 0;
        begin_period(course, BY_ROUND, course->periods[BY_ROUND].number + 1);
    }
    course->first_op = course->first_op ?: course->place.op;
    course->round_ops = mix(course->round_ops, (uintptr_t)course->place.op);
}

static void
use(Course *course, Buffer *buffer, const char *op, const char *tensor)
{
    buffer->is_reused |= buffer->last_use.op != NULL && buffer->last_use.step != course->place.step;
    buffer->last_use = (Place){op, course->place.step, course->place.position};
    buffer->op = buffer->op ?: op;
    buffer->tensor = buffer->tensor ?: intern(course, tensor);
}

static void
add_tensor(Course *course, const TspTensor *tensor)
{
    for (Pace pace = 0; pace < PACE_COUNT; pace++) {
        uint64_t *shapes = &course->periods[pace].shapes;
        *shapes = mix(*shapes, tensor->view.dtype);
        for (int32_t dim = 0; dim < tensor->view.ndim; dim++)
            *shapes = mix(*shapes, (uint64_t)tensor->view.shape[dim]);
    }
    if (tensor->memory_id == 0)
        return;
    const char *op = intern(course, tensor->op->name);
    if (tensor->direction == TSP_OUTPUT && !g_hash_table_contains(course->samples, op)) {
        const TspTensor *kept = course->host->keep(course->host, tensor, TSP_KEEP_SUMMARY);
        if (kept != NULL)
            g_hash_table_insert(course->samples, (void *)op, (void *)kept);
    }
    if (tensor->direction == TSP_OUTPUT && course->output_count < RECENT_OUTPUTS) {
        course->outputs[course->output_count].memory_id = tensor->memory_id;
        course->outputs[course->output_count++].name = intern(course, tensor->name);
    }
    for (guint i = 0; i < course->pools->len; i++) {
        const Pool *pool = course->pools->pdata[i];
        Buffer *buffer = g_hash_table_lookup(pool->live, GSIZE_TO_POINTER(tensor->memory_id));
        if (buffer == NULL)
            continue;
        use(course, buffer, op, tensor->name);
        if ((tensor->flags & TSP_TENSOR_PARAMETER) && !buffer->is_parameter) {
            buffer->is_parameter = TRUE;
            buffer->tensor = intern(course, tensor->name);
        }
    }
}

static Pool *
find_pool(Course *course, const TspMemory *memory)
{
    for (guint i = 0; i < course->pools->len; i++) {
        Pool *pool = course->pools->pdata[i];
        /* A release need not repeat the kind. */
        gboolean is_its_release = memory->action == TSP_MEMORY_RELEASE && memory->kind == NULL &&
                                  g_hash_table_contains(pool->live, memory_buffer_key(memory));
        if (g_strcmp0(pool->device, memory->device) == 0 &&
            (is_its_release || g_strcmp0(pool->kind, memory->kind) == 0))
            return pool;
    }
    if (memory->action == TSP_MEMORY_RELEASE)
        return NULL;
    g_ptr_array_add(course->pools, pool_new(memory));
    return course->pools->pdata[course->pools->len - 1];
}

static void
add_memory(Course *course, const TspMemory *memory, const TspOp *op)
{
    enter_step(course, memory->step);
    Pool *pool = find_pool(course, memory);
    if (pool == NULL)
        return;
    /* With neither steps nor ops, samples are all that marks time. */
    if (course->first_op == NULL && memory->action == TSP_MEMORY_SAMPLE &&
        pool->is_sample_fresh[BY_ROUND])
        begin_period(course, BY_ROUND, course->periods[BY_ROUND].number + 1);
    Place place = course->place;
    place.op = op != NULL ? intern(course, op->name) : place.op;
    place.is_after = op == NULL;
    Buffer *buffer = pool_observe(pool, memory, place);
    if (buffer == NULL || op == NULL)
        return;
    buffer->op = place.op;
    for (guint i = 0; i < course->output_count; i++) {
        if (course->outputs[i].memory_id == memory->memory_id)
            use(course, buffer, place.op, course->outputs[i].name);
    }
}

void
course_observe(Course *course, const TspEvent *event)
{
    if (event->type == TSP_EVENT_OP_BEGIN)
        begin_op(course, event->op);
    else if (event->type == TSP_EVENT_TENSOR)
        add_tensor(course, event->tensor);
    else if (event->type == TSP_EVENT_MEMORY)
        add_memory(course, event->memory, event->op);
}

void
course_conclude(Course *course)
{
    for (Pace pace = 0; pace < PACE_COUNT; pace++)
        end_period(course, pace);
    for (guint i = 0; i < course->pools->len; i++)
        pool_conclude(course->pools->pdata[i], course->place);
}
