#include "attach/opencl/commands.h"

#include "attach/opencl/events.h"
#include "attach/opencl/faults.h"

enum {
    /* An op has a thread or a queue, and this is above any thread's id. */
    FIRST_QUEUE_ID = 10000000,
    HURRIED_PER_LOOK = 64,
    HURRIED_MICROSECONDS = 2000
};

static GQueue incoming; /* Under the layer's lock. */
static GMutex reporting;
static GPtrArray *busy; /* Under `reporting`: the queues that have commands. */

void
command_add(QueuedCommand *command)
{
    static uint64_t count;
    command->link.data = command;
    layer_lock();
    command->sequence = count++;
    g_queue_push_tail_link(&incoming, &command->link);
    layer_unlock();
}

static void
sort_incoming(void)
{
    layer_lock();
    for (GList *link; (link = g_queue_pop_head_link(&incoming)) != NULL;) {
        Queue *queue = ((QueuedCommand *)link->data)->queue;
        if (queue->commands.length == 0)
            g_ptr_array_add(busy, queue);
        g_queue_push_tail_link(&queue->commands, link);
    }
    layer_unlock();
}

static gboolean
has_finished(QueuedCommand *command)
{
    if (!g_atomic_int_get(&command->is_submitted) ||
        (command->last != NULL && event_status(command->last) > CL_COMPLETE))
        return FALSE;
    cl_int status = command->event != NULL ? event_status(command->event) : command->code;
    command->code = MIN(status, CL_SUCCESS);
    return status <= CL_COMPLETE;
}

/* What a command depends on may finish while we look at the other queues, so we look again. */
static QueuedCommand *
earliest_finished(void)
{
    QueuedCommand *earliest = NULL;
    for (gboolean again = TRUE; again;) {
        again = FALSE;
        for (guint i = 0; i < busy->len; i++) {
            QueuedCommand *head = ((Queue *)busy->pdata[i])->commands.head->data;
            if ((earliest == NULL || head->sequence < earliest->sequence) && has_finished(head)) {
                earliest = head;
                again = TRUE;
            }
        }
    }
    return earliest;
}

static void
report(QueuedCommand *command, CommandEnd end)
{
    Queue *queue = command->queue;
    cl_event events[] = {command->event, command->last};
    g_queue_pop_head_link(&queue->commands);
    if (queue->commands.length == 0)
        g_ptr_array_remove(busy, queue);
    command->report(command, end);
    queue_unref(queue);
    for (size_t i = 0; i < G_N_ELEMENTS(events) && end != COMMAND_ABANDONED; i++)
        g_clear_pointer(&events[i], next.clReleaseEvent);
}

static void
report_finished(void)
{
    sort_incoming();
    for (QueuedCommand *command; (command = earliest_finished()) != NULL;)
        report(command, command->code == CL_SUCCESS ? COMMAND_DONE : COMMAND_FAILED);
}

void
commands_report(void)
{
    if (events_in_callback())
        return;
    g_mutex_lock(&reporting);
    report_finished();
    g_mutex_unlock(&reporting);
}

void
command_begin_early(QueuedCommand *command, void (*begin)(QueuedCommand *command))
{
    g_mutex_lock(&reporting);
    report_finished();
    if (command->queue->commands.head == &command->link)
        begin(command);
    g_mutex_unlock(&reporting);
}

void
command_submit(QueuedCommand *command, gboolean is_hurried)
{
    /* Polling a command that has just been submitted contends for the driver's lock. */
    gboolean looks = !is_hurried || command->sequence % HURRIED_PER_LOOK == 0;
    g_atomic_int_set(&command->is_submitted, TRUE);
    if (looks)
        commands_report();
}

void
commands_abandon(void (*conclude)(void))
{
    g_mutex_lock(&reporting);
    for (report_finished(); busy->len > 0; report_finished()) {
        Queue *queue = busy->pdata[0];
        if (g_atomic_int_get(&((QueuedCommand *)queue->commands.head->data)->is_submitted)) {
            report(queue->commands.head->data, COMMAND_ABANDONED);
            continue;
        }
        /* Another thread is still at work on it. */
        g_queue_init(&queue->commands);
        g_ptr_array_remove_index(busy, 0);
    }
    conclude();
    g_mutex_unlock(&reporting);
}

TspOp *
command_begin_op(const QueuedCommand *command, TspOp op)
{
    op.thread = FIRST_QUEUE_ID + command->queue->number;
    return tsp_op_begin_with(&op);
}

void
command_end_op(const QueuedCommand *command, TspOp *op, const char *name, CommandEnd end)
{
    if (end == COMMAND_FAILED && command->event != NULL)
        faults_add_failed(op, name, command->code);
    if (op == NULL)
        return;
    op->host_begin = command->host_begin;
    op->host_end = command->host_end;
    if (end == COMMAND_DONE) {
        next.clGetEventProfilingInfo(command->event, CL_PROFILING_COMMAND_START, sizeof(cl_ulong),
                                     &op->device_begin, NULL);
        next.clGetEventProfilingInfo(command->event, CL_PROFILING_COMMAND_END, sizeof(cl_ulong),
                                     &op->device_end, NULL);
    } else if (end == COMMAND_FAILED) {
        tsp_op_attribute(op, &(TspValue)TSP_INT("error", command->code));
        if (command->event == NULL)
            layer_note("%s failed with the OpenCL error %d", name, command->code);
    }
    tsp_op_end(op);
}

/* Polling after each of many short waits would slow them by a third. */
static void
report_after_wait(void)
{
    static __thread int64_t next_look;
    int64_t now = settings.times_only ? g_get_monotonic_time() : next_look;
    if (now < next_look)
        return;
    next_look = now + HURRIED_MICROSECONDS;
    commands_report();
}

cl_int
commands_check_wait(const char *function, cl_int code)
{
    if (code == CL_SUCCESS)
        return code;
    /* A launch's own event tells more. */
    commands_report();
    faults_add_late(function, code);
    return code;
}

static cl_int
finish(cl_command_queue queue)
{
    cl_int code = next.clFinish(queue);
    report_after_wait();
    return commands_check_wait("clFinish", code);
}

static cl_int
wait_for_events(cl_uint count, const cl_event *events)
{
    cl_int code = next.clWaitForEvents(count, events);
    report_after_wait();
    return commands_check_wait("clWaitForEvents", code);
}

void
commands_hook(cl_icd_dispatch *hooks)
{
    busy = g_ptr_array_new();
    HOOK(hooks, clFinish, finish);
    HOOK(hooks, clWaitForEvents, wait_for_events);
}
