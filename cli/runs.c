#include "cli/runs.h"

#include "cli/json.h"
#include "cli/terminal.h"
#include "core/error.h"
#include "core/value.h"
#include "lib/base/quantity.h"
#include "lib/base/table.h"
#include "lib/run/folder.h"

#include <errno.h>
#include <stdio.h>

static const char *const state_names[] = {"finished", "incomplete", "running"};

typedef struct {
    char *path;
    RunInfo info;
} ListedRun;

static void
entry_clear(void *entry)
{
    g_free(((ListedRun *)entry)->path);
}

static int
compare_entries(const void *a, const void *b)
{
    const ListedRun *left = a, *right = b;
    if (left->info.started != right->info.started)
        return left->info.started < right->info.started ? -1 : 1;
    return strcmp(left->path, right->path);
}

static void
add_if_run(GArray *entries, const char *path)
{
    if (run_folder_is_run(path))
        g_array_append_vals(entries, &(ListedRun){g_strdup(path), run_folder_inspect(path)}, 1);
}

/* The folder itself and those in it, oldest first. A link leads to someone else's run. */
static GArray *
find_runs(const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (folder == NULL) {
        fail(error, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(ListedRun));
    g_array_set_clear_func(entries, entry_clear);
    add_if_run(entries, path);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (!g_file_test(inner, G_FILE_TEST_IS_SYMLINK))
            add_if_run(entries, inner);
    }
    g_array_sort(entries, compare_entries);
    return entries;
}

static char *
format_time(int64_t microseconds, const char *format)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(microseconds / G_USEC_PER_SEC);
    return time != NULL ? g_date_time_format(time, format) : g_strdup("-");
}

static void
add_to_json(TspValue *list, const ListedRun *entry)
{
    const RunInfo *info = &entry->info;
    g_autofree char *started = format_time(info->started, "%Y-%m-%dT%H:%M:%S%:z");
    gboolean is_counted = info->state == RUN_FINISHED;
    const TspValue items[] = {
        TSP_TEXT("path", entry->path),
        TSP_TEXT("started", started),
        TSP_TEXT("state", state_names[info->state]),
        TSP_INT("shards", info->shards),
        is_counted ? (TspValue)TSP_INT("ops", info->ops) : (TspValue)TSP_NONE("ops"),
        is_counted ? (TspValue)TSP_INT("errors", info->errors) : (TspValue)TSP_NONE("errors"),
        TSP_INT("bytes", info->bytes),
    };
    value_add(list, (TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
}

static void
add_to_table(Table *table, const ListedRun *entry)
{
    const RunInfo *info = &entry->info;
    g_autofree char *started = format_time(info->started, "%Y-%m-%d %H:%M:%S");
    table_add(table, entry->path);
    table_add(table, started);
    table_add(table, state_names[info->state]);
    table_add(table, format_digits((double)info->shards, 17).text);
    table_add(table, info->state == RUN_FINISHED ? format_digits((double)info->ops, 17).text : "-");
    table_add(table,
              info->state == RUN_FINISHED ? format_digits((double)info->errors, 17).text : "-");
    table_add(table, quantity_format_bytes(info->bytes).text);
}

gboolean
runs_list(const Invocation *invocation, GError **error)
{
    g_autoptr(GArray) entries = find_runs(invocation->operands[0], error);
    gboolean only_latest = invocation_flag(invocation, "latest") != NULL;
    if (entries == NULL)
        return FALSE;
    if (only_latest && entries->len == 0)
        return fail(error, "%s holds no runs", invocation->operands[0]);

    g_auto(TspValue) list = {.type = TSP_VALUE_LIST};
    g_autoptr(Table) table = table_new("lllrrrr");
    const char *const headings[] = {"run", "started", "state", "shards", "ops", "errors", "size"};
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, headings[i]);
    for (guint i = only_latest ? entries->len - 1 : 0; i < entries->len; i++) {
        add_to_json(&list, &g_array_index(entries, ListedRun, i));
        add_to_table(table, &g_array_index(entries, ListedRun, i));
    }
    g_autofree char *text =
        only_latest
            ? g_strconcat(g_array_index(entries, ListedRun, entries->len - 1).path, "\n", NULL)
            : table_format(table, "");
    if (invocation->json)
        json_print_member("runs", &list);
    else if (entries->len > 0)
        terminal_print(text);
    else
        fprintf(stderr, "tenspect: there are no runs here\n");
    return TRUE;
}

gboolean
runs_prune(const Invocation *invocation, GError **error)
{
    const char *age = invocation_flag(invocation, "older-than");
    double seconds = 0;
    if (age == NULL || !quantity_parse_seconds(age, &seconds))
        return fail(error, "--older-than needs an age such as 90s, 30m, 12h, 7d or 2w");
    g_autoptr(GArray) entries = find_runs(invocation->operands[0], error);
    if (entries == NULL)
        return FALSE;

    gboolean is_dry = invocation_flag(invocation, "dry-run") != NULL;
    RunState worst =
        invocation_flag(invocation, "incomplete") != NULL ? RUN_INCOMPLETE : RUN_FINISHED;
    g_auto(TspValue) pruned = {.type = TSP_VALUE_LIST};
    for (guint i = 0; i < entries->len; i++) {
        const ListedRun *entry = &g_array_index(entries, ListedRun, i);
        if ((double)(g_get_real_time() - entry->info.modified) < seconds * G_USEC_PER_SEC)
            continue;
        g_autofree char *name = format_printable(entry->path);
        if (entry->info.state > worst) {
            fprintf(stderr, "tenspect: kept %s, which is %s\n", name,
                    state_names[entry->info.state]);
            continue;
        }
        if (!is_dry && !run_folder_delete(entry->path, error))
            return FALSE;
        add_to_json(&pruned, entry);
        if (!invocation->json)
            printf("%s %s (%s)\n", is_dry ? "would delete" : "deleted", name,
                   quantity_format_bytes(entry->info.bytes).text);
    }
    if (invocation->json)
        json_print_member("pruned", &pruned);
    return TRUE;
}
