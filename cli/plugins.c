#include "cli/plugins.h"

#include "cli/json.h"
#include "cli/listing.h"

gboolean
plugins_command(const Invocation *invocation, GError **error)
{
    const char *name = invocation->operands[0];
    TspValue *plugins = tsp_plugins(name);
    const char *refusal = plugins == NULL ? tsp_error()
                          : name != NULL  ? tsp_value_get(&plugins->items[0], "error")->text
                                          : NULL;
    gboolean listed = refusal == NULL;
    if (!listed)
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, refusal);
    else if (invocation->json)
        json_print_member("plugins", plugins);
    else
        (name != NULL ? listing_print_plugin_options : listing_print_plugins)(plugins);
    tsp_value_free(plugins);
    return listed;
}
