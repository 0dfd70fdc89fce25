/* Whether the layer may wait for the device, and what it hands the program where it may not. */
#pragma once

#include "attach/opencl/layer.h"

void events_hook(cl_icd_dispatch *hooks);

/* The driver called the program, which called us. */
gboolean events_in_callback(void);
/* FALSE in a callback, and while a command could be waiting for a user event. */
gboolean events_may_wait(void);
/* The error with which the program last cancelled work through a user event, or CL_SUCCESS. */
cl_int events_cancellation(void);
/* CL_COMPLETE, negative after a failure, and positive until then. */
cl_int event_status(cl_event event);
/* Gives up after some seconds, since the device may be waiting for this very thread. */
gboolean event_wait(cl_command_queue queue, cl_event event);

/*
 * Whatever follows a kernel must not overwrite its results before we have read them. So the program
 * gets `last`, the event of that reading, and its questions go to `kernel`. Retains both.
 */
cl_event event_stand_in(cl_event last, cl_event kernel);
