/* The runner's handle on the process in which a backend lives. */
#pragma once

#include "core/flow/flow.h"
#include "core/program/program.h"

typedef struct Worker Worker;

/* The devices, artifacts and notices that the backend emits go to `flow`, unless that is NULL.
 * `memory` may be -1. */
Worker *worker_start(const Plugin *backend, Flow *flow, int memory, GError **error);
void worker_stop(Worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_stop)

gboolean error_is_lost_worker(const GError *error);
/* Where the backend said why it was lost: a map with the finding's `kind` and `details`. */
const TspValue *worker_fault(const Worker *worker);

/* These fail with ERROR_CRASHED or ERROR_TIMED_OUT where the process is lost. */
gboolean worker_list_devices(Worker *worker, GError **error);
/* Relative paths in a launch's options are found from `folder`. */
gboolean worker_open(Worker *worker, const TspValue *options, const char *folder, GError **error);
/* Launches are compiled in order. `kernel` gets a map with `parameters` and `omits_local`. */
gboolean worker_compile(Worker *worker, const ProgramLaunch *launch, BackendRole side,
                        TspValue *kernel, GError **error);
/* Runs on what is in the shared memory, and puts the times in `timed`. */
gboolean worker_run(Worker *worker, const ProgramLaunch *launch, uint32_t flags, double timeout,
                    TspOp *timed, GError **error);
