#include "cli/report.h"

#include "cli/terminal.h"
#include "cli/wording.h"
#include "lib/base/format.h"
#include "lib/base/table.h"

#include <inttypes.h>

enum {
    MOST_IN_FULL = 3,
    MOST_BRIEF = 12,
    MOST_CARRIERS = 10
};

/* A finding that follows from no other, with its recurrences in later steps. */
typedef struct {
    const TspFinding *first;
    GPtrArray *consequences;
    uint64_t recurrences;
    int64_t last_step;
} Story;

static void
story_free(Story *story)
{
    g_ptr_array_unref(story->consequences);
    g_free(story);
}

static char *
recurrence_key(const TspFinding *finding)
{
    const TspOp *op = finding->op;
    /* An analysis may have several checks of one kind, which it tells apart by a name. */
    const char *check = tsp_value_get(&finding->details, "name")->text;
    return g_strdup_printf("%d\n%s\n%s\n%s\n%s\n%" PRId64 " %" PRId64, finding->severity,
                           finding->kind, check ?: "", finding->tensor ?: "", op->name, op->call,
                           op->rank);
}

static int
compare_stories(const void *a, const void *b)
{
    return (int)(*(Story *const *)a)->first->severity - (int)(*(Story *const *)b)->first->severity;
}

static GPtrArray *
gather_stories(const TspResult *result)
{
    GPtrArray *stories = g_ptr_array_new_with_free_func((GDestroyNotify)story_free);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < result->finding_count; i++) {
        const TspFinding *finding = result->findings[i];
        if (finding->cause != 0)
            continue;
        g_autofree char *key = finding->op != NULL ? recurrence_key(finding) : NULL;
        Story *story = key != NULL ? g_hash_table_lookup(by_key, key) : NULL;
        if (story != NULL && finding->op->step > story->first->op->step) {
            story->recurrences += finding->op->step > story->last_step;
            story->last_step = finding->op->step;
            continue;
        }
        story = g_memdup2(&(Story){finding, g_ptr_array_new(), 0, 0}, sizeof *story);
        g_ptr_array_add(stories, story);
        g_hash_table_insert(by_id, (void *)&finding->id, story);
        if (key != NULL)
            g_hash_table_insert(by_key, g_steal_pointer(&key), story);
    }
    for (size_t i = 0; i < result->finding_count; i++) {
        Story *story = g_hash_table_lookup(by_id, &result->findings[i]->cause);
        if (story != NULL)
            g_ptr_array_add(story->consequences, (void *)result->findings[i]);
    }
    /* GLib's sort is stable, so each severity stays in the order of its ops. */
    g_ptr_array_sort(stories, compare_stories);
    return stories;
}

static void
print_carriers(const Story *story)
{
    const TspOp *origin = story->first->op;
    const TspFinding *previous = story->first;
    g_autoptr(Table) table = table_new("ll");
    uint64_t count = 0;
    for (guint i = 0; i < story->consequences->len; i++) {
        const TspFinding *finding = story->consequences->pdata[i];
        /* On the faulty op itself, only what is about another tensor is news. */
        if (finding->op == NULL ||
            (finding->op == previous->op &&
             (finding->op != origin || g_strcmp0(finding->tensor, previous->tensor) == 0)))
            continue;
        if (finding->op == origin && g_strcmp0(finding->tensor, story->first->tensor) != 0) {
            g_autofree char *other = finding_gist(finding);
            printf("  with it: %s\n", other);
        }
        previous = finding;
        if (finding->op == origin)
            continue;
        if (count++ >= MOST_CARRIERS)
            continue;
        g_autofree char *op = format_op(finding->op);
        g_autofree char *gist = finding_gist(finding);
        g_autofree char *name = origin != NULL && finding->op->step != origin->step
                                    ? g_strdup_printf("%s, step %" PRId64, op, finding->op->step)
                                    : g_strdup(op);
        table_add(table, name);
        table_add(table, gist);
    }
    g_autofree char *rows = table_format(table, "    ");
    if (count > 0)
        printf("  %s, not to blame:\n%s", format_count(count, "carrier").text, rows);
    if (count > MOST_CARRIERS)
        printf("    and %" PRIu64 " more\n", count - MOST_CARRIERS);
}

/* The user's own line may be a call of a whole model. A stack ends inside that. */
static void
print_innermost_line(const TspOp *op)
{
    const char *frame = op != NULL && op->stack != NULL ? g_strrstr(op->stack, "File \"") : NULL;
    if (frame == NULL)
        return;
    g_auto(GStrv) parts =
        g_regex_split_simple("^File \"(.*)\", line (\\d+)", frame, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3 || g_strcmp0(parts[1], op->file) == 0)
        return;
    const char *package = g_strrstr(parts[1], "-packages/");
    g_autofree char *file = format_printable(package != NULL ? strchr(package, '/') + 1 : parts[1]);
    printf("  within %s:%s\n", file, parts[2]);
}

/* A stack may end in a line of its own, such as "in SqrtBackward0". */
static void
print_last_place(const TspOp *op)
{
    const char *stack = op != NULL ? op->stack ?: "" : "", *end = strrchr(stack, '\n');
    const char *last = end != NULL ? end + 1 : stack;
    if (g_str_has_prefix(last, "in "))
        print_lines(stdout, "  ", "", last);
}

static void
print_source_line(const TspOp *op)
{
    if (op != NULL && op->file != NULL) {
        g_autofree char *file = format_printable(op->file);
        printf(op->line > 0 ? " (%s:%" PRId64 ")" : " (%s)", file, op->line);
    }
    putchar('\n');
    print_innermost_line(op);
    print_last_place(op);
}

static void
print_sequel(const Story *story)
{
    if (story->recurrences > 0)
        printf("  again in %s, up to step %" PRId64 "\n",
               format_count(story->recurrences, "later step").text, story->last_step);
    print_carriers(story);
}

static void
print_story(const Story *story)
{
    const TspFinding *finding = story->first;
    g_autofree char *title = finding_title(finding);
    Style style = finding->severity == TSP_ERROR     ? STYLE_BAD
                  : finding->severity == TSP_WARNING ? STYLE_DOUBT
                                                     : STYLE_PLAIN;
    printf("%s%s:%s %s", terminal_style(style), format_severity(finding->severity),
           terminal_style(STYLE_PLAIN), title);
    print_source_line(finding->op);
    print_lines(stdout, "  ", "  ", finding->message);
    print_sequel(story);
}

static void
print_briefly(const GPtrArray *stories, guint first)
{
    g_autoptr(Table) table = table_new("lll");
    for (guint i = first; i < MIN(stories->len, first + MOST_BRIEF); i++) {
        const TspFinding *finding = ((Story *)stories->pdata[i])->first;
        g_autofree char *title = finding_title(finding);
        g_autofree char *gist = finding_gist(finding);
        table_add(table, format_severity(finding->severity));
        table_add(table, title);
        table_add(table, gist);
    }
    g_autofree char *rows = table_format(table, "");
    printf("\n%s", rows);
    if (stories->len > first + MOST_BRIEF)
        printf("and %u more; --json lists them all\n", stories->len - first - MOST_BRIEF);
}

/* The first gap is told as a part of the verdict, and so leaves `stories`. */
static void
print_first_gap(const TspResult *result, GPtrArray *stories, const char *tally)
{
    const TspFinding *gap = result_first_fault(result);
    guint others = 0, own = stories->len;
    for (guint i = 0; i < stories->len; i++) {
        const TspFinding *finding = ((Story *)stories->pdata[i])->first;
        own = finding == gap ? i : own;
        others += finding != gap && tsp_finding_is_gap(finding);
    }
    g_autofree char *cause = finding_gist(gap);
    if (others > 0)
        printf("%s (%s; %s)\n", cause, format_count(others, "more gap").text, tally);
    else
        printf("%s (%s)\n", cause, tally);
    if (gap->op != NULL) {
        g_autofree char *place = finding_place(gap);
        printf("  in %s", place);
        print_source_line(gap->op);
    }
    print_lines(stdout, "  ", "  ", finding_beyond_label(gap));
    if (own < stories->len) {
        print_sequel(stories->pdata[own]);
        g_ptr_array_remove_index(stories, own);
    }
}

static void
print_verdict(const TspResult *result, GPtrArray *stories)
{
    g_autofree char *tally = result_tally(result);
    g_autofree char *name =
        g_ascii_strup(result->compiled_only ? "compiled" : format_verdict(result->verdict), -1);
    Style style = result->verdict == TSP_VERDICT_CLEAN    ? STYLE_GOOD
                  : result->verdict == TSP_VERDICT_FAILED ? STYLE_BAD
                                                          : STYLE_DOUBT;
    printf("%s%s%s: ", terminal_style(style), name, terminal_style(STYLE_PLAIN));

    const TspFinding *root =
        result->verdict == TSP_VERDICT_FAILED ? ((Story *)stories->pdata[0])->first : NULL;
    const TspOp *op = root != NULL ? root->op : NULL;
    g_autofree char *culprit = op != NULL ? format_op(op) : NULL;
    if (result->verdict == TSP_VERDICT_INCOMPLETE)
        print_first_gap(result, stories, tally);
    else if (culprit == NULL)
        printf("%s\n", tally);
    else if (op->launch != NULL &&
             g_strcmp0(tsp_value_get(&root->details, "side")->text, "reference") == 0)
        printf("the reference for %s is the first to go wrong (%s)\n", culprit, tally);
    else if (g_strcmp0(tsp_value_get(&root->details, "certainty")->text, "suspect") == 0 &&
             !(op->flags & (TSP_OP_UNORDERED | TSP_OP_SAVED_ORDER)))
        printf("%s is the first to go wrong, and so the suspect (%s)\n", culprit, tally);
    else if (op->flags & TSP_OP_UNORDERED)
        printf("%s is the first to go wrong, by name: the order of execution is unknown (%s)\n",
               culprit, tally);
    else if (op->flags & TSP_OP_SAVED_ORDER)
        printf("%s is the first to go wrong, in the order of saving: that of execution is unknown "
               "(%s)\n",
               culprit, tally);
    else
        printf("%s is the first to go wrong (%s)\n", culprit, tally);
}

void
report_print(const TspResult *result)
{
    g_autoptr(GPtrArray) stories = gather_stories(result);
    gboolean has_verdict = result->error == NULL || result->verdict == TSP_VERDICT_FAILED;
    if (has_verdict)
        print_verdict(result, stories);
    for (guint i = 0; i < MIN(stories->len, MOST_IN_FULL); i++) {
        fputs(has_verdict || i > 0 ? "\n" : "", stdout);
        print_story(stories->pdata[i]);
    }
    if (stories->len > MOST_IN_FULL)
        print_briefly(stories, MOST_IN_FULL);
}
