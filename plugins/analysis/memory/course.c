#include "plugins/analysis/memory/course.h"

#include "lib/analysis/memory.h"

Course *
course_new(const TspHost *host, int64_t rank, int64_t step)
{
    Course *course = g_new(Course, 1);
    *course = (Course){
        rank,
        {.step = step},
        .pools = g_ptr_array_new_with_free_func((GDestroyNotify)pool_free),
        .texts = g_string_chunk_new(4096),
        .samples = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)host->release),
        .known_shapes = g_hash_table_new(NULL, NULL),
        .beats = g_array_new(FALSE, FALSE, sizeof(Beat)),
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
    g_hash_table_unref(course->known_shapes);
    g_clear_pointer(&course->beats, g_array_unref);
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

static void
mark_pools(Course *course, Pace pace, int64_t number, gboolean has_new_shape)
{
    for (guint i = 0; i < course->pools->len; i++)
        pool_mark(course->pools->pdata[i], pace, number, has_new_shape);
}

static void
end_step(Course *course)
{
    mark_pools(course, BY_STEP, course->place.step,
               g_hash_table_add(course->known_shapes, GSIZE_TO_POINTER(course->step_shapes)));
    course->step_shapes = 0;
    course->periods++;
}

static void
enter_step(Course *course, int64_t step)
{
    if (step == course->place.step)
        return;
    end_step(course);
    for (guint i = 0; i < course->pools->len; i++)
        pool_forget_releases(course->pools->pdata[i]);
    g_clear_pointer(&course->beats, g_array_unref);
    course->place.step = step;
}

static void
add_beat(Course *course, const char *name)
{
    if (course->beats == NULL)
        return;
    mark_pools(course, BY_ROUND, course->beats->len, FALSE);
    g_array_append_vals(course->beats, &(Beat){name, course->place.position}, 1);
}

static void
begin_op(Course *course, const TspOp *op)
{
    enter_step(course, op->step);
    course->place = (Place){intern(course, op->name), op->step, course->place.position + 1};
    course->latest_op = op->id;
    course->output_count = 0;
    if (op->parent == 0)
        add_beat(course, course->place.op);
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
    uint64_t shape = mix(0, tensor->view.dtype);
    for (int32_t dim = 0; dim < tensor->view.ndim; dim++)
        shape = mix(shape, (uint64_t)tensor->view.shape[dim]);
    course->step_shapes = mix(course->step_shapes, shape);
    if (course->beats != NULL && course->beats->len > 0) {
        Beat *beat = &g_array_index(course->beats, Beat, course->beats->len - 1);
        beat->shapes = mix(beat->shapes, shape);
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
    Pool *named = NULL;
    for (guint i = 0; i < course->pools->len; i++) {
        Pool *pool = course->pools->pdata[i];
        if (memory_releases_from(memory, pool->device, pool->live))
            return pool;
        if (g_strcmp0(pool->device, memory->device) == 0 &&
            g_strcmp0(pool->kind, memory->kind) == 0)
            named = pool;
    }
    if (named != NULL || memory->action == TSP_MEMORY_RELEASE)
        return named;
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
    if (course->place.op == NULL && memory->action == TSP_MEMORY_SAMPLE &&
        pool == course->pools->pdata[0])
        add_beat(course, NULL);
    if (course->beats != NULL && memory->action == TSP_MEMORY_ALLOCATE)
        pool_forget_releases(pool);
    Place place = course->place;
    if (op != NULL)
        place = (Place){intern(course, op->name), place.step, place.position};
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
    else if (event->type == TSP_EVENT_OP_END)
        course->place.is_after |= event->op->id == course->latest_op;
    else if (event->type == TSP_EVENT_TENSOR)
        add_tensor(course, event->tensor);
    else if (event->type == TSP_EVENT_MEMORY)
        add_memory(course, event->memory, event->op);
}

static void
find_rounds(Course *course)
{
    mark_pools(course, BY_ROUND, course->beats->len, FALSE);
    Rounds rounds = course->rounds = rounds_find(course->beats);
    g_autofree gboolean *has_new_shape = g_new(gboolean, rounds.count);
    g_hash_table_remove_all(course->known_shapes);
    for (guint round = 0, beat = rounds.first; round < rounds.count; round++) {
        uint64_t shapes = 0;
        for (guint i = 0; i < rounds.length; i++)
            shapes = mix(shapes, g_array_index(course->beats, Beat, beat++).shapes);
        has_new_shape[round] = g_hash_table_add(course->known_shapes, GSIZE_TO_POINTER(shapes));
    }
    for (guint i = 0; i < course->pools->len; i++)
        pool_keep_rounds(course->pools->pdata[i], rounds, has_new_shape);
    course->periods = MAX(rounds.count, 1);
}

void
course_conclude(Course *course)
{
    end_step(course);
    if (course->beats != NULL)
        find_rounds(course);
    for (guint i = 0; i < course->pools->len; i++)
        pool_conclude(course->pools->pdata[i], course->place);
}
