/* Oclgrind tells of a kernel's faults only in a log, which this turns into findings. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

enum {
    OCLGRIND_DETAILS = 3
};

typedef struct OclgrindLog OclgrindLog;

typedef struct {
    const char *kind;
    const char *access; /* Optional. */
    char *kernel;       /* NULL for one about the whole process. */
    char *message;
    char *file; /* Optional, with `line`. */
    int line;
} OclgrindReport;

/*
 * These two go around the making of a context, which is when Oclgrind reads its settings from the
 * environment. The first gives NULL where Oclgrind is not loaded, and the second takes that.
 */
OclgrindLog *oclgrind_begin(void);
void oclgrind_end(OclgrindLog *log);
void oclgrind_free(OclgrindLog *log);

/* OclgrindReport: what is new in the log, but only the first of each kind from each kernel. */
GPtrArray *oclgrind_read(OclgrindLog *log);
void oclgrind_report_free(OclgrindReport *report);
/* It points into `report` and `details`. A gap says that Oclgrind did not see it all. */
TspFinding oclgrind_finding(const OclgrindReport *report, TspValue details[OCLGRIND_DETAILS]);
