/* What all parts of one execution of a pipeline share. */
#pragma once

#include <glib.h>
#include <tenspect/tenspect.h>

typedef struct {
    TspObserver observer;
    struct Flow *flow;   /* The one that feeds the analyses. */
    GPtrArray *stages;   /* The analyses, as Stage. */
    GPtrArray *findings; /* As Finding, by id. */
    GPtrArray *notices;
    GHashTable *noticed;
    uint32_t wanted, offered; /* TSP_WANT_* */
    int64_t wanted_steps;
    uint64_t checked, unchecked;
    uint64_t checked_empty;  /* Those of the checked that have no elements. */
    uint64_t position;       /* The id of the latest op. */
    uint64_t copied_bytes;   /* Of live values that stages keep. */
    gboolean stop_requested; /* By a finding with TSP_FINDING_STOP. */
    gboolean is_guest;       /* In another program, where a stage that fails is only left out. */
} Run;

Run *run_new(const TspObserver *observer);
void run_close_stages(Run *run);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

void run_notice(Run *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
void run_progress(const Run *run, const char *what, uint64_t done, uint64_t total);

/* Turns what a stage's callback returned into an error, or for a guest into a finding. */
gboolean run_check_stage(Run *run, guint number, int status, GError **error);
/* Hands an event to the stages from `first` on. */
gboolean run_deliver(Run *run, guint first, const TspEvent *event, GError **error);
/* Records a finding and delivers it in the same way. Returns its id, or 0. */
uint64_t run_report(Run *run, guint first, const char *plugin, const TspFinding *finding,
                    GError **error);
