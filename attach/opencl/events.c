#include "attach/opencl/events.h"

enum {
    LONGEST_WAIT = 10 * G_USEC_PER_SEC,
    SHORTEST_NAP = 100,
    LONGEST_NAP = 2000
};

typedef void(CL_CALLBACK *EventCallback)(cl_event, cl_int, void *);

typedef struct {
    cl_event kernel;
    guint references; /* The program's. */
} ProxyEvent;

typedef struct {
    EventCallback notify;
    void *data;
} Callback;

static GHashTable *stand_ins;
static gint unset_user_events, has_stand_ins, cancellation;
static __thread int callback_depth;
static GMutex napping;
static GCond woken;
static gint wakings;

gboolean
events_in_callback(void)
{
    return callback_depth > 0;
}

gboolean
events_may_wait(void)
{
    return callback_depth == 0 && g_atomic_int_get(&unset_user_events) == 0;
}

cl_int
events_cancellation(void)
{
    return g_atomic_int_get(&cancellation);
}

cl_int
event_status(cl_event event)
{
    cl_int status = CL_COMPLETE;
    return next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                               NULL)
               ?: status;
}

static void CL_CALLBACK
wake(G_GNUC_UNUSED cl_event event, G_GNUC_UNUSED cl_int status, G_GNUC_UNUSED void *unused)
{
    g_mutex_lock(&napping);
    g_atomic_int_inc(&wakings);
    g_mutex_unlock(&napping);
    g_cond_broadcast(&woken);
}

/* Some drivers call back late, so it also looks by itself. */
gboolean
event_wait(cl_command_queue queue, cl_event event)
{
    next.clFlush(queue);
    int64_t start = g_get_monotonic_time();
    if (event_status(event) > CL_COMPLETE)
        next.clSetEventCallback(event, CL_COMPLETE, wake, NULL);
    for (;;) {
        gint seen = g_atomic_int_get(&wakings);
        if (event_status(event) <= CL_COMPLETE)
            return TRUE;
        int64_t now = g_get_monotonic_time();
        if (now - start > LONGEST_WAIT || !events_may_wait())
            return FALSE;
        g_mutex_lock(&napping);
        if (g_atomic_int_get(&wakings) == seen)
            g_cond_wait_until(&woken, &napping,
                              now + CLAMP((now - start) / 8, SHORTEST_NAP, LONGEST_NAP));
        g_mutex_unlock(&napping);
    }
}

cl_event
event_stand_in(cl_event last, cl_event kernel)
{
    next.clRetainEvent(last);
    next.clRetainEvent(kernel);
    layer_lock();
    g_hash_table_insert(stand_ins, last, g_memdup2(&(ProxyEvent){kernel, 1}, sizeof(ProxyEvent)));
    g_atomic_int_set(&has_stand_ins, TRUE);
    layer_unlock();
    return last;
}

/* The event that the program takes this one for. `change` is to its count of references. */
static cl_event
look_behind(cl_event event, int change)
{
    if (!g_atomic_int_get(&has_stand_ins))
        return event;
    layer_lock();
    ProxyEvent *stand_in = g_hash_table_lookup(stand_ins, event);
    cl_event meant = stand_in != NULL ? stand_in->kernel : event;
    if (stand_in != NULL && (stand_in->references += change) == 0)
        g_hash_table_remove(stand_ins, event);
    layer_unlock();
    return meant;
}

static cl_int
retain(cl_event event)
{
    cl_event meant = look_behind(event, 1);
    if (meant != event)
        next.clRetainEvent(meant);
    return next.clRetainEvent(event);
}

static cl_int
release(cl_event event)
{
    cl_event meant = look_behind(event, -1);
    if (meant != event)
        next.clReleaseEvent(meant);
    return next.clReleaseEvent(event);
}

static cl_int
get_info(cl_event event, cl_event_info key, size_t size, void *value, size_t *size_out)
{
    return next.clGetEventInfo(key == CL_EVENT_COMMAND_TYPE ? look_behind(event, 0) : event, key,
                               size, value, size_out);
}

static cl_int
get_times(cl_event event, cl_profiling_info key, size_t size, void *value, size_t *size_out)
{
    return next.clGetEventProfilingInfo(look_behind(event, 0), key, size, value, size_out);
}

static cl_event
create_user_event(cl_context context, cl_int *code)
{
    cl_event event = next.clCreateUserEvent(context, code);
    g_atomic_int_add(&unset_user_events, event != NULL);
    return event;
}

static cl_int
set_user_event(cl_event event, cl_int status)
{
    if (status < 0)
        g_atomic_int_set(&cancellation, status);
    cl_int code = next.clSetUserEventStatus(event, status);
    g_atomic_int_add(&unset_user_events, -(code == CL_SUCCESS));
    return code;
}

static void CL_CALLBACK
call_back(cl_event event, cl_int status, void *data)
{
    g_autofree Callback *callback = data;
    callback_depth++;
    callback->notify(event, status, callback->data);
    callback_depth--;
}

static cl_int
set_callback(cl_event event, cl_int status, EventCallback notify, void *data)
{
    Callback *callback = g_memdup2(&(Callback){notify, data}, sizeof *callback);
    cl_int code =
        next.clSetEventCallback(event, status, notify != NULL ? call_back : NULL, callback);
    if (code != CL_SUCCESS)
        g_free(callback);
    return code;
}

void
events_hook(cl_icd_dispatch *hooks)
{
    stand_ins = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    HOOK(hooks, clRetainEvent, retain);
    HOOK(hooks, clReleaseEvent, release);
    HOOK(hooks, clGetEventInfo, get_info);
    HOOK(hooks, clGetEventProfilingInfo, get_times);
    HOOK(hooks, clCreateUserEvent, create_user_event);
    HOOK(hooks, clSetUserEventStatus, set_user_event);
    HOOK(hooks, clSetEventCallback, set_callback);
}
