#include "cli/listing.h"

#include "cli/terminal.h"
#include "lib/base/format.h"
#include "lib/base/table.h"

#include <inttypes.h>
#include <stdio.h>

static const char *
text_of(const TspValue *map, const char *key)
{
    return tsp_value_get(map, key)->text;
}

static void
print_table(const Table *table, const char *indent)
{
    g_autofree char *text = table_format(table, indent);
    fputs(text, stdout);
}

void
listing_print_plugins(const TspValue *plugins)
{
    g_autoptr(Table) table = table_new("lll");
    for (const TspValue *plugin = plugins->items; plugin < plugins->items + plugins->count;
         plugin++) {
        g_autofree char *refusal =
            g_strconcat("cannot be loaded: ", text_of(plugin, "error"), NULL);
        table_add(table, text_of(plugin, "kind"));
        table_add(table, text_of(plugin, "name"));
        table_add(table, text_of(plugin, "error") != NULL ? refusal : text_of(plugin, "summary"));
    }
    print_table(table, "");
}

static char *
describe_type(const TspValue *option)
{
    GString *text = g_string_new(tsp_value_get(option, "list")->integer ? "list of " : "");
    const TspValue *choices = tsp_value_get(option, "choices");
    for (size_t i = 0; i < choices->count; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? "|" : "", choices->items[i].text);
    if (choices->count == 0)
        g_string_append(text, text_of(option, "type"));
    return g_string_free(text, FALSE);
}

static void
add_options(Table *table, const TspValue *options, int depth)
{
    for (size_t i = 0; i < options->count; i++) {
        const TspValue *option = &options->items[i];
        g_autofree char *name = g_strdup_printf("%*s%s", 2 * depth, "", text_of(option, "name"));
        g_autofree char *type = describe_type(option);
        g_autoptr(GString) help = g_string_new(text_of(option, "help"));
        if (tsp_value_get(option, "required")->integer)
            g_string_append(help, " (required)");
        if (text_of(option, "default") != NULL)
            g_string_append_printf(help, " (default: %s)", text_of(option, "default"));
        table_add(table, name);
        table_add(table, type);
        table_add(table, help->str);
        add_options(table, tsp_value_get(option, "members"), depth + 1);
    }
}

static void
print_options(const char *heading, const TspValue *options)
{
    g_autoptr(Table) table = table_new("lll");
    add_options(table, options, 0);
    if (options->count > 0)
        printf("\n%s:\n", heading);
    print_table(table, "  ");
}

void
listing_print_plugin_options(const TspValue *plugins)
{
    for (size_t i = 0; i < plugins->count; i++) {
        const TspValue *plugin = &plugins->items[i];
        g_autofree char *heading =
            g_strdup_printf("%s%s (%s): %s\n%s\n", i > 0 ? "\n" : "", text_of(plugin, "name") ?: "",
                            text_of(plugin, "kind") ?: "", text_of(plugin, "summary") ?: "",
                            text_of(plugin, "path") ?: "");
        terminal_print(heading);
        print_options("Options", tsp_value_get(plugin, "options"));
        print_options("Options of a launch", tsp_value_get(plugin, "launch_options"));
    }
}

static void
add_device(Table *table, const char *backend, const TspValue *device)
{
    const TspValue *properties = tsp_value_get(device, "properties");
    int64_t units = tsp_value_get(properties, "compute_units")->integer;
    int64_t memory = tsp_value_get(properties, "memory_bytes")->integer;
    g_autoptr(GString) about = g_string_new(text_of(device, "name"));
    if (text_of(properties, "platform") != NULL)
        g_string_append_printf(about, " (%s)", text_of(properties, "platform"));
    if (units > 0)
        g_string_append_printf(about, ", %s", format_count(units, "compute unit").text);
    if (memory > 0)
        g_string_append_printf(about, ", %s GiB", format_digits((double)memory / 0x1p30, 3).text);
    table_add(table, backend);
    table_add(table, format_real((double)tsp_value_get(device, "index")->integer).text);
    table_add(table, about->str);
}

void
listing_print_devices(const TspValue *backends)
{
    g_autoptr(Table) table = table_new("lrl");
    for (size_t i = 0; i < backends->count; i++) {
        const TspValue *backend = &backends->items[i], *devices = tsp_value_get(backend, "devices");
        for (size_t j = 0; j < devices->count; j++)
            add_device(table, text_of(backend, "backend"), &devices->items[j]);
        if (text_of(backend, "error") == NULL)
            continue;
        g_autofree char *reason =
            g_strconcat(tsp_value_get(backend, "unavailable")->integer ? "unavailable" : "error",
                        ": ", text_of(backend, "error"), NULL);
        table_add(table, text_of(backend, "backend"));
        table_add(table, "-");
        table_add(table, reason);
    }
    print_table(table, "");
}
