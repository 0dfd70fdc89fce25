/* Picks one tensor, and prints or saves it. */
#include "lib/analysis/output.h"
#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "lib/base/slice.h"
#include "lib/npy/npy.h"
#include "plugins/analysis/show/print.h"

#include <inttypes.h>
#include <tenspect/plugin.h>

enum {
    MOST_LISTED = 12,
    KEY_NUMBERS = 4
};

typedef struct {
    char *text; /* Its name, and its op if that has another. */
    const char *direction;
    int32_t slot;
    int64_t numbers[KEY_NUMBERS];
} ListedTensor;

typedef struct {
    ListedTensor listed[MOST_LISTED];
    /* A selector that one match needs is shown for all, so that each line selects one tensor. */
    gboolean needs_place, needs_number[KEY_NUMBERS];
    char *lines;
    uint64_t count;
    const TspTensor *first;
} TensorListing;

/*
 * A name that ends in brackets is taken literally if a tensor has it, and else as a stem and a
 * slice.
 */
typedef struct {
    char *stem;
    const char *brackets;
    TensorListing matches, stem_matches;
    TensorListing similar, others; /* The first have the name as a part of theirs. */
} Show;

static int
show_open(const TspHost *host, void *state)
{
    Show *show = state;
    const char *name = host->option(host, "name")->text;
    show->brackets = g_str_has_suffix(name, "]") && host->option(host, "slice")->text == NULL
                         ? strrchr(name, '[')
                         : NULL;
    if (show->brackets != NULL)
        show->stem = show->brackets > name ? g_strndup(name, show->brackets - name) : g_strdup("*");
    return 0;
}

static void
clear_candidates(TensorListing *candidates)
{
    for (size_t i = 0; i < MOST_LISTED; i++)
        g_free(candidates->listed[i].text);
    g_free(candidates->lines);
}

static void
show_close(const TspHost *host, void *state)
{
    Show *show = state;
    host->release(show->matches.first);
    host->release(show->stem_matches.first);
    g_free(show->stem);
    clear_candidates(&show->stem_matches);
    clear_candidates(&show->matches);
    clear_candidates(&show->similar);
    clear_candidates(&show->others);
}

static gboolean
text_allows(const TspHost *host, const char *option, const char *text)
{
    const char *glob = host->option(host, option)->text;
    return glob == NULL || g_pattern_match_simple(glob, text);
}

static gboolean
number_allows(const TspHost *host, const char *option, int64_t number)
{
    const TspValue *wanted = host->option(host, option);
    return wanted->type == TSP_VALUE_NONE || wanted->integer == number;
}

static void
add_candidate(TensorListing *candidates, const TspTensor *tensor)
{
    const TspOp *op = tensor->op;
    gboolean is_alike = g_str_equal(op->name, tensor->name);
    ListedTensor candidate = {.direction = tensor_direction_name(tensor),
                              .slot = tensor->slot,
                              .numbers = {op->call, op->step, op->rank, op->graph}};
    candidates->needs_place |= !is_alike || op->type != NULL || tensor->slot > 0;
    for (size_t i = 0; i < KEY_NUMBERS; i++)
        candidates->needs_number[i] |= candidate.numbers[i] != 0;
    if (candidates->count++ >= MOST_LISTED)
        return;
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autofree char *op_name = format_printable(op->name);
    candidate.text = g_strconcat(name, is_alike ? NULL : " --op ", op_name, NULL);
    candidates->listed[candidates->count - 1] = candidate;
}

static const char *
list_candidates(TensorListing *candidates)
{
    static const char *const flags[KEY_NUMBERS] = {"call", "step", "rank", "graph"};
    GString *lines = g_string_new(NULL);
    for (size_t at = 0; at < MIN(candidates->count, MOST_LISTED); at++) {
        const ListedTensor *candidate = &candidates->listed[at];
        g_string_append_printf(lines, "\n  %s", candidate->text);
        if (candidates->needs_place)
            g_string_append_printf(lines, " --direction %s --slot %d", candidate->direction,
                                   candidate->slot);
        for (size_t i = 0; i < KEY_NUMBERS; i++) {
            if (candidates->needs_number[i])
                g_string_append_printf(lines, " --%s %" PRId64, flags[i], candidate->numbers[i]);
        }
    }
    if (candidates->count > MOST_LISTED)
        g_string_append_printf(lines, "\n  and %" PRIu64 " more", candidates->count - MOST_LISTED);
    g_free(candidates->lines);
    return candidates->lines = g_string_free(lines, FALSE);
}

static int
show_event(const TspHost *host, void *state, const TspEvent *event)
{
    Show *show = state;
    const TspTensor *tensor = event->tensor;
    if (event->type != TSP_EVENT_TENSOR)
        return 0;
    const TspOp *op = tensor->op;
    gboolean is_placed =
        op_matches(op, host->option(host, "op")->text) &&
        text_allows(host, "direction", tensor_direction_name(tensor)) &&
        number_allows(host, "slot", tensor->slot) && number_allows(host, "call", op->call) &&
        number_allows(host, "step", op->step) && number_allows(host, "rank", op->rank) &&
        number_allows(host, "graph", op->graph);
    const char *wanted = show->stem ?: host->option(host, "name")->text;
    TensorListing *rest = strstr(tensor->name, wanted) != NULL ? &show->similar : &show->others;
    TensorListing *group = rest;
    if (is_placed && text_allows(host, "name", tensor->name))
        group = &show->matches;
    else if (is_placed && show->stem != NULL && g_pattern_match_simple(show->stem, tensor->name))
        group = &show->stem_matches;
    add_candidate(group, tensor);
    if (group == rest || group->first != NULL)
        return 0;
    group->first = host->keep(host, tensor, TSP_KEEP_VALUES);
    return group->first != NULL
               ? 0
               : host->fail(host, "'%s' is too large to keep in memory", tensor->name);
}

static int
save(const TspHost *host, const TspTensor *tensor, const char *path)
{
    if (!tensor_has_values(tensor))
        return host->fail(host, "'%s' has no values to save", tensor->name);
    g_autoptr(Output) output = output_open(host, path);
    g_autoptr(GString) header = npy_make_header(&tensor->view);
    if (output == NULL || output_write(output, header->str, header->len) < 0 ||
        output_write_values(output, tensor) < 0)
        return -1;
    return output_commit(output);
}

/* `slice` is how the tensor was cut, or "". */
static int
present(const TspHost *host, const TspTensor *tensor, const char *slice)
{
    const char *path = host->option(host, "output")->text;
    if (path == NULL) {
        print_tensor(host, tensor, slice);
        return 0;
    }
    tensor_add_row(host, tensor, tensor->summary, NULL);
    return save(host, tensor, path);
}

static int
present_slice(const TspHost *host, const TspTensor *tensor, const char *text)
{
    if (!tensor_has_values(tensor))
        return host->fail(host, "'%s' has no values to slice", tensor->name);
    g_autofree char *bracketed = *text == '[' ? g_strdup(text) : g_strconcat("[", text, "]", NULL);
    Slice slice;
    g_autofree char *problem = slice_parse(text, &tensor->view, &slice);
    g_autofree char *shape = format_index(tensor->view.shape, tensor->view.ndim);
    if (problem != NULL)
        return host->fail(host, "cannot take %s of '%s', whose shape is %s: %s", bracketed,
                          tensor->name, shape, problem);

    TspView layout = {NULL, tensor->view.dtype, slice.ndim, slice.shape, slice.strides};
    const TspTensor *part =
        host->reinterpret(host, tensor, &layout, slice.offset * host->dtype(layout.dtype)->size);
    int status = part != NULL ? present(host, part, bracketed) : -1;
    host->release(part);
    return status;
}

static int
show_finish(const TspHost *host, void *state)
{
    Show *show = state;
    gboolean by_stem = show->matches.count == 0 && show->stem != NULL;
    TensorListing *matches = by_stem ? &show->stem_matches : &show->matches;
    const char *name = by_stem ? show->stem : host->option(host, "name")->text;
    const char *slice = by_stem ? show->brackets : host->option(host, "slice")->text;
    if (matches->count == 0 && show->similar.count > 0)
        return host->fail(host, "no tensor matches '%s'; the nearest are:%s", name,
                          list_candidates(&show->similar));
    if (matches->count == 0 && show->others.count == 0)
        return host->fail(host, "there are no tensors to show");
    if (matches->count == 0)
        return host->fail(host, "no tensor matches '%s'; there are:%s", name,
                          list_candidates(&show->others));
    if (matches->count > 1)
        return host->fail(host, "'%s' is ambiguous; it matches:%s", name, list_candidates(matches));
    return slice != NULL ? present_slice(host, matches->first, slice)
                         : present(host, matches->first, "");
}

static const TspOption options[] = {
    {"name", TSP_OPTION_TEXT, "'*'", .help = "the tensor's name, or a glob"},
    {"slice", .help = "a part of it, as in NumPy: '0, 2:5, ..., ::-1'"},
    {"op", .help = "its op's name, or a glob"},
    {"direction", .choices = "input|output", .help = "which side of the op"},
    {"slot", TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE, .help = "its place on that side"},
    {"call", TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE,
     .help = "the op's call within a step"},
    {"step", TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE, .help = "the step"},
    {"rank", TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE, .help = "the rank"},
    {"graph", TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE, .help = "the graph"},
    {"output", TSP_OPTION_PATH, .flags = TSP_OPTION_OUTPUT,
     .help = "a .npy file to save it in, instead of printing it"},
    {0},
};

TSP_ANALYSIS(.name = "show", .summary = "prints one tensor, or saves it as .npy",
             .options = options, .state_size = sizeof(Show), .open = show_open, .close = show_close,
             .event = show_event, .finish = show_finish);
