/*
 * A source of events with exact times and sizes. Each line is a verb, a name and numbers:
 *
 *     begin NAME, end, op NAME    begin= end= start= stop= (the device's), step= rank= thread=
 *     in NAME, out NAME           size= id=, of an f32 vector. `op` with size= has such an input
 *     allocate, release, sample   DEVICE[/KIND] id= address= bytes= allocated= reserved=
 *                                 step= rank=
 *     finding KIND
 */
#include <stdio.h>
#include <stdlib.h>
#include <tenspect/plugin.h>

typedef struct {
    const TspHost *host;
    char line[512], verb[16], name[256];
    TspOp *open[8];
    int depth;
} Script;

static int64_t
number(const Script *script, const char *key)
{
    char pattern[32];
    snprintf(pattern, sizeof pattern, " %s=", key);
    const char *found = strstr(script->line, pattern);
    return found != NULL ? strtoll(found + strlen(pattern), NULL, 0) : 0;
}

static TspOp *
innermost(const Script *script)
{
    return script->depth > 0 ? script->open[script->depth - 1] : NULL;
}

static int
begin(Script *script)
{
    TspOp op = {.parent = script->depth > 0 ? innermost(script)->id : 0,
                .name = script->name,
                .step = number(script, "step"),
                .rank = number(script, "rank"),
                .thread = (uint64_t)number(script, "thread"),
                .host_begin = number(script, "begin"),
                .host_end = number(script, "end"),
                .device_begin = number(script, "start"),
                .device_end = number(script, "stop")};
    script->open[script->depth++] = script->host->op_begin(script->host, &op);
    return innermost(script) != NULL ? 0 : -1;
}

static int
end(Script *script)
{
    return script->host->op_end(script->host, script->open[--script->depth]);
}

static int
add_tensor(const Script *script, TspDirection direction)
{
    int64_t size = number(script, "size");
    TspTensor tensor = {script->name, innermost(script), direction,
                        .view = {NULL, TSP_F32, 1, &size},
                        .memory_id = (uint64_t)number(script, "id")};
    return script->host->emit(script->host, &(TspEvent){TSP_EVENT_TENSOR, .tensor = &tensor});
}

static int
add_memory(Script *script, TspMemoryAction action)
{
    char *kind = strchr(script->name, '/');
    if (kind != NULL)
        *kind++ = '\0';
    TspMemory memory = {action,
                        script->name,
                        kind,
                        number(script, "time"),
                        number(script, "id"),
                        number(script, "address"),
                        number(script, "bytes"),
                        number(script, "allocated"),
                        number(script, "reserved"),
                        number(script, "step"),
                        number(script, "rank")};
    return script->host->emit(script->host,
                              &(TspEvent){TSP_EVENT_MEMORY, innermost(script), .memory = &memory});
}

static int
perform(Script *script)
{
    static const char *const actions[] = {"sample", "allocate", "release"};
    const char *verb = script->verb;
    for (TspMemoryAction action = 0; action <= TSP_MEMORY_RELEASE; action++) {
        if (strcmp(verb, actions[action]) == 0)
            return add_memory(script, action);
    }
    if (strcmp(verb, "in") == 0 || strcmp(verb, "out") == 0)
        return add_tensor(script, *verb == 'i' ? TSP_INPUT : TSP_OUTPUT);
    if (strcmp(verb, "finding") == 0) {
        TspFinding finding = {
            .kind = script->name, .message = "it is wrong", .op = innermost(script)};
        return script->host->report(script->host, &finding) != 0 ? 0 : -1;
    }
    if (strcmp(verb, "op") == 0)
        return begin(script) ?: (number(script, "size") > 0 ? add_tensor(script, TSP_INPUT) : 0) ?: end(script);
    return strcmp(verb, "begin") == 0 ? begin(script) : end(script);
}

static TspProbe
probe(const TspRequest *request)
{
    const char *extension = strrchr(request->path, '.');
    return extension != NULL && strcmp(extension, ".script") == 0 ? TSP_PROBE_YES : TSP_PROBE_NO;
}

static int
next(const TspHost *host, void *state, const TspRequest *request)
{
    Script *script = state;
    script->host = host;
    FILE *file = fopen(request->path, "r");
    if (file == NULL)
        return host->fail(host, "cannot open the script");
    int status = 0;
    while (status == 0 && fgets(script->line, sizeof script->line, file) != NULL) {
        if (sscanf(script->line, "%15s %255s", script->verb, script->name) > 0)
            status = perform(script);
    }
    fclose(file);
    return status;
}

TSP_SOURCE(.name = "script", .state_size = sizeof(Script), .probe = probe, .next = next);
