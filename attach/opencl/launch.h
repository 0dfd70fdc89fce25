/* A kernel's launch: launch.c copies its buffers before and after, and operands.c reports them. */
#pragma once

#include "attach/opencl/buffers.h"
#include "attach/opencl/commands.h"
#include "attach/opencl/kernels.h"

typedef struct {
    TspArg arg;
    const Parameter *parameter;
    /* The rest is set where it is a tensor, and not the same one as an earlier argument. */
    gboolean is_tensor, is_aliased, may_change;
    gboolean
        is_read_only_by_flags; /* Only its flags forbid writing, and few devices enforce those. */
    MemObject *buffer;
    const char *foreign; /* What it is, if it cannot be read: "sampler_t", say. */
    Snapshot before, after;
    NonfiniteCounts given, left;
    gboolean has_changed, lacked_room;
} LaunchOperand;

typedef struct {
    QueuedCommand command;
    TrackedKernel *kernel;
    uint64_t number;      /* Among all the process's launches, from 0. */
    const char *function; /* What the program called, unless that is a plain launch. */
    TspLaunch launch;
    size_t offset[3];
    uint64_t copied_bytes;
    GSList *events; /* Of our own commands before the last. */
    TspOp *op;
    gboolean has_begun, has_inputs;
    LaunchOperand operands[];
} Launch;

void launch_hook(cl_icd_dispatch *hooks);
uint64_t launch_count(void);

/* How to start work that is no plain launch. */
typedef struct {
    const char *function;
    cl_int (*start)(void *data, cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
                    cl_event *event);
    void *data;
} CustomLaunch;

/* Runs that work as a launch of `kernel`, and returns what the program is to get. */
cl_int launch_follow(cl_command_queue queue, TrackedKernel *kernel, const CustomLaunch *custom,
                     cl_uint wait_count, const cl_event *waits, cl_event *event);

/* From the arguments that the kernel has now. */
void operands_take(Launch *launch);
/* Once all earlier commands have been reported: what nothing has written can only be an output. */
void operands_find_outputs(Launch *launch);
/* Before the kernel runs. Does nothing where that takes its results. */
void operands_report_inputs(Launch *launch);
/* All that has not been reported. */
void operands_report(Launch *launch, CommandEnd end);
void operands_clear(Launch *launch);

/* After its operands, for one that ran. */
void gaps_report(const Launch *launch);
/* Once the last command has been reported. */
void gaps_conclude(void);
