/* Launches and transfers, which are reported when they have finished, in the order of their data.
 */
#pragma once

#include "attach/opencl/queues.h"

typedef enum {
    COMMAND_DONE,
    COMMAND_FAILED,
    COMMAND_ABANDONED /* The program is ending, and the device may still use its memory. */
} CommandEnd;

typedef struct QueuedCommand QueuedCommand;
struct QueuedCommand {
    Queue *queue;
    /* Also frees it. Calls never overlap. */
    void (*report)(QueuedCommand *command, CommandEnd end);
    cl_event event; /* The program's command. NULL if the driver refused it. */
    cl_event last;  /* Optional: the last of our own commands that go with it. */
    cl_int code;    /* Why it was refused, or failed. */
    int64_t host_begin, host_end;
    uint64_t sequence;
    gint is_submitted;
    GList link;
};

void commands_hook(cl_icd_dispatch *hooks);

/* Takes its place in the queue. */
void command_add(QueuedCommand *command);
/* Calls `begin` as a report would be called, if all before it in its queue have been reported. */
void command_begin_early(QueuedCommand *command, void (*begin)(QueuedCommand *command));
/* It has its events, and is no longer the caller's. Unless hurried, this also reports. */
void command_submit(QueuedCommand *command, gboolean is_hurried);

/* For a report: begins its op, and ends that with its times. */
TspOp *command_begin_op(const QueuedCommand *command, TspOp op);
void command_end_op(const QueuedCommand *command, TspOp *op, const char *name, CommandEnd end);

/* Reports those that have finished. It never waits for the device. */
void commands_report(void);
/* For the result of a call that waits for the device, which it returns. */
cl_int commands_check_wait(const char *function, cl_int code);
/* Reports all that are left, and then calls `conclude` as a report would be called. */
void commands_abandon(void (*conclude)(void));
