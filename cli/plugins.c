#include "cli/plugins.h"

#include "cli/json.h"
#include "cli/listing.h"
#include "cli/scaffold.h"
#include "cli/schema.h"
#include "core/catalog.h"
#include "core/error.h"

#include <stdio.h>

static gboolean
list_plugins(const Invocation *invocation, GError **error)
{
    const char *name = invocation->operands[0];
    TspValue *plugins = catalog_plugins(name);
    const char *refusal = plugins == NULL ? tsp_error()
                          : name != NULL  ? tsp_value_get(&plugins->items[0], "error")->text
                                          : NULL;
    gboolean listed = refusal == NULL;
    if (!listed)
        fail(error, "%s", refusal);
    else if (invocation->json)
        json_print_member("plugins", plugins);
    else
        (name != NULL ? listing_print_plugin_options : listing_print_plugins)(plugins);
    value_free(plugins);
    return listed;
}

static gboolean
start_plugin(const Invocation *invocation, const char *kind, GError **error)
{
    const char *name = invocation->operands[0];
    g_auto(TspValue) files = {.type = TSP_VALUE_LIST};
    if (!scaffold_write(kind, name, &files, error))
        return FALSE;
    if (invocation->json)
        json_print_member("files", &files);
    else
        printf("Wrote the %s %s. Its code is %s/plugin.c; to build and test it:\n\n"
               "  make -C %s check\n",
               kind, name, name, name);
    return TRUE;
}

gboolean
plugins_command(const Invocation *invocation, GError **error)
{
    const char *kind = invocation_flag(invocation, "new");
    if (invocation_flag(invocation, "schema") == NULL)
        return kind != NULL ? start_plugin(invocation, kind, error)
                            : list_plugins(invocation, error);
    if (kind != NULL || invocation->operands[0] != NULL)
        return fail(error, "--schema covers all plugins, and goes with neither --new nor a NAME");
    g_autofree char *schema = schema_text(error);
    if (schema != NULL)
        puts(schema);
    return schema != NULL;
}
