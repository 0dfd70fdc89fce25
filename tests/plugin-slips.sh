#!/usr/bin/env bash
# The slips that a plugin's author makes get a clear error: neither a crash nor a pass.
source "$(dirname "$0")/lib.sh"
plugin source-ramp <"$TENSPECT_SOURCE/tests/plugins/source-ramp.c"
echo RAMP >net.anything
echo SLIP >slip.anything

# callbacks CALLBACK BODY: C for a plugin in which only that one does anything.
callbacks() {
    local -A body=([open]='' [event]='' [next]='' [close]='')
    body[$1]=$2
    cat <<END
#include <math.h>
#include <tenspect/plugin.h>
static const float nan_value = NAN;
static const TspTensor own = {"own", .view = {&nan_value, TSP_F32}};
static int on_open(const TspHost *host, void *state) { ${body[open]}; return 0; }
static void on_close(const TspHost *host, void *state) { ${body[close]}; }
static int on_event(const TspHost *host, void *state, const TspEvent *event) { ${body[event]}; return 0; }
static int on_next(const TspHost *host, void *state, const TspRequest *request) { ${body[next]}; return 0; }
static TspProbe probe(const TspRequest *request) { return request->head_size && *request->head == 'S' ? TSP_PROBE_YES : 0; }
#define CALLBACKS .name = "slip", .open = on_open, .close = on_close
END
}

# analysis CALLBACK BODY [ARGUMENTS...]
analysis() {
    plugin analysis-slip <<<"$(callbacks "$1" "$2")
        TSP_ANALYSIS(CALLBACKS, .event = on_event);"
    run tenspect check net.anything --set 'analyses=[slip, origin]' "${@:3}"
}

# reader CALLBACK BODY
reader() {
    plugin source-slip <<<"$(callbacks "$1" "$2")
        TSP_SOURCE(CALLBACKS, .probe = probe, .next = on_next);"
    run tenspect check slip.anything
}

analysis event 'host->summary(host, event->tensor, TSP_SUMMARY_RANGE)'
refused "a summary for an event that has no tensor" "summary() needs a tensor that the core gave, not NULL"
analysis event 'double x; if (event->tensor) { TspTensor copy = *event->tensor; host->read(host, &copy, 0, 1, TSP_F64, &x); }'
refused "a copy of a tensor's struct" "read() needs a tensor that the core gave, not a copy"
analysis event 'host->report(host, &(TspFinding){.kind = "a.b"})'
refused "a finding with no message" "slip: a finding needs a kind and a message"
analysis event 'TspOp copy = *event->op; host->report(host, &(TspFinding){.kind = "a.b", .message = "m", .op = &copy})'
refused "a finding on a copy of an op" "needs an op that the core gave"
analysis event 'host->report(host, &(TspFinding){.kind = "a.b", .message = "m", .details = TSP_REAL("max", 1)})'
refused "details that are no map" "details must be a TSP_MAP"
analysis event 'TspValue item = TSP_INT(NULL, 1);
    host->report(host, &(TspFinding){.kind = "a.b", .message = "m", .op = event->op, .details = TSP_MAP(NULL, &item, 1)})'
refused "or have no keys" "whose items have keys"
analysis event 'host->op_begin(host, &(TspOp){.name = "mine"})'
refused "a source's call from an analysis" "only a source can begin and end ops"
analysis open 'host->report(host, &(TspFinding){.kind = "a.b", .message = "m"})' --set 'analyses=[slip, {plugin: jsonl, output: out.jsonl}]' --json
json "a finding from open() counts, and reaches no stage that is not open" 1 'root.kind == "a.b"'
analysis close 'host->fail(host, "the disk is full")' --json
json "a failure in close() is no pass" 1 \
    '.verdict == "incomplete" and .findings[0].message == "slip failed in close(): the disk is full"'

reader next 'host->emit(host, &(TspEvent){TSP_EVENT_TENSOR, .tensor = &own})'
prints "a source's NaN is found" 1 "nonfinite"
reader open 'host->emit(host, &(TspEvent){TSP_EVENT_TENSOR, .tensor = &own})'
refused "and does not pass by coming before the analyses are open" "emit() cannot be called in open()"
reader next 'host->summary(host, &own, TSP_SUMMARY_RANGE)'
refused "an analysis's call from a source" "summary() needs a tensor that the core gave"
reader next 'TspOp op = {.name = "op"}; host->op_begin(host, &op);
    host->report(host, &(TspFinding){.kind = "a.b", .message = "m", .op = &op})'
refused "a finding on the op that op_begin() was given" "needs an op that the core gave"
reader next 'host->storage_new(host, 4, NULL, NULL, NULL)'
refused "a storage that cannot be read" "storage_new() needs a function"
reader next 'TspTensor tensor = own; tensor.summary = &(TspSummary){.parts = TSP_SUMMARY_HISTOGRAM};
    host->emit(host, &(TspEvent){TSP_EVENT_TENSOR, .tensor = &tensor})'
refused "a summary without what it promises" "the summary of 'own' lacks a part"

cp "$TENSPECT_SOURCE"/kit/templates/backend/{pipeline.yaml,kernel.c,reference.c} .
sed -e 's/\.download = download/.download = lose/' \
    -e '/^TSP_BACKEND/i static int lose(const TspHost *host, void *state, void *buffer, void *to) { return 700; }' \
    "$TENSPECT_SOURCE/kit/templates/backend/plugin.c" >backend.c
plugin backend-my-plugin <backend.c
run tenspect run pipeline.yaml --set 'analyses=[origin]'
refused "a backend that hands on its runtime's error code has failed" "the plugin failed, and gave no reason"

run tenspect devices --json
json "each backend can read its options while it lists its devices" 0 \
    '.backends != [] and all(.backends[]; (has("error") and .error == null) or (.unavailable and (.error | contains("option") | not)))'

done_testing
