#include "attach/opencl/faults.h"

#include "attach/opencl/events.h"
#include "lib/opencl/faults.h"
#include "lib/opencl/oclgrind.h"

typedef void(CL_CALLBACK *ContextCallback)(const char *, const void *, size_t, void *);

static GMutex mutex;
static GPtrArray *logs;    /* One for each context. */
static GPtrArray *reports; /* Of launches that have not been reported yet. */

/* A fault breaks the context, so all that follows fails too. Returns whether it is the first. */
static gboolean
add_crash(const TspOp *op, const char *message, cl_int code)
{
    static gint has_crashed;
    if (!g_atomic_int_compare_and_exchange(&has_crashed, FALSE, TRUE))
        return FALSE;
    const TspValue details[] = {TSP_TEXT("error", faults_code_name(code)),
                                TSP_TEXT("backend", "opencl")};
    layer_emit(&(TspFinding){.kind = "crash",
                             .message = message,
                             .op = op,
                             .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))});
    return TRUE;
}

void
faults_add_failed(const TspOp *op, const char *name, cl_int code)
{
    cl_int cancellation = events_cancellation();
    gboolean is_cancelled =
        cancellation != CL_SUCCESS && (code == cancellation || !faults_code_is_crash(code));
    g_autofree char *message =
        g_strdup_printf("%s failed on the device: %s (%d)", name, faults_code_name(code), code);
    if (is_cancelled || !add_crash(op, message, code))
        layer_note("%s failed with the OpenCL error %d", name, code);
}

void
faults_add_late(const char *function, cl_int code)
{
    if (!faults_code_is_crash(code) || code == events_cancellation())
        return;
    g_autofree char *message =
        g_strdup_printf("%s failed with %s (%d), as it does once a kernel has faulted", function,
                        faults_code_name(code), code);
    add_crash(NULL, message, code);
}

void
faults_add_simulated(const TspOp *op, const char *kernel)
{
    g_autoptr(GPtrArray) due = NULL;
    g_mutex_lock(&mutex);
    for (guint i = 0; i < logs->len; i++)
        g_ptr_array_extend_and_steal(reports, oclgrind_read(logs->pdata[i]));
    for (guint i = 0; i < reports->len;) {
        const OclgrindReport *report = reports->pdata[i];
        if (report->kernel != NULL && !g_str_equal(report->kernel, kernel)) {
            i++;
            continue;
        }
        due = due ?: g_ptr_array_new_with_free_func((GDestroyNotify)oclgrind_report_free);
        g_ptr_array_add(due, g_ptr_array_steal_index(reports, i));
    }
    g_mutex_unlock(&mutex);

    for (guint i = 0; due != NULL && i < due->len; i++) {
        const OclgrindReport *report = due->pdata[i];
        TspValue details[OCLGRIND_DETAILS];
        TspFinding finding = oclgrind_finding(report, details);
        finding.op = report->kernel != NULL ? op : NULL;
        if (op != NULL || report->kernel == NULL)
            layer_emit(&finding);
    }
}

/* The environment is the process's, so one context is made at a time. */
static OclgrindLog *
begin_context(void)
{
    g_mutex_lock(&mutex);
    OclgrindLog *log = oclgrind_begin();
    if (log == NULL)
        g_mutex_unlock(&mutex);
    return log;
}

static cl_context
end_context(OclgrindLog *log, cl_context context)
{
    if (log == NULL)
        return context;
    oclgrind_end(log);
    g_ptr_array_add(logs, log);
    g_mutex_unlock(&mutex);
    return context;
}

static cl_context
create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
               ContextCallback notify, void *data, cl_int *code)
{
    OclgrindLog *log = begin_context();
    return end_context(log, next.clCreateContext(properties, count, devices, notify, data, code));
}

static cl_context
create_context_from_type(const cl_context_properties *properties, cl_device_type type,
                         ContextCallback notify, void *data, cl_int *code)
{
    OclgrindLog *log = begin_context();
    return end_context(log, next.clCreateContextFromType(properties, type, notify, data, code));
}

void
faults_hook(cl_icd_dispatch *hooks)
{
    logs = g_ptr_array_new();
    reports = g_ptr_array_new();
    HOOK(hooks, clCreateContext, create_context);
    HOOK(hooks, clCreateContextFromType, create_context_from_type);
}
