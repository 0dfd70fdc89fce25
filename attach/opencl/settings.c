#include "attach/opencl/settings.h"

#include "lib/numerics/numerics.h"

static gboolean
refuse(GError **error, const char *variable, const char *wanted, const char *given)
{
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s takes %s, not '%s'", variable,
                wanted, given);
    return FALSE;
}

static void
rule_clear(void *rule)
{
    g_free(((TypeRule *)rule)->kernel);
    g_free(((TypeRule *)rule)->name);
}

static gboolean
add_rule(GArray *rules, const char *text, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    const TspDtypeInfo *type =
        g_strv_length(sides) == 2 ? dtype_by_name(g_strstrip(sides[1])) : NULL;
    if (type == NULL || *g_strstrip(sides[0]) == '\0')
        return refuse(error, "TENSPECT_TYPES", "[KERNEL:]PARAMETER=DTYPE, as in blur:src=f32",
                      text);
    const char *colon = strchr(sides[0], ':');
    TypeRule rule = {colon != NULL ? g_strndup(sides[0], colon - sides[0]) : g_strdup("*"),
                     g_strdup(colon != NULL ? colon + 1 : sides[0]), type->dtype};
    g_array_append_val(rules, rule);
    return TRUE;
}

gboolean
layer_settings_read(LayerSettings *own, GError **error)
{
    const char *mode = g_getenv("TENSPECT_OPENCL") ?: "";
    *own = (LayerSettings){g_str_equal(mode, "times"), g_array_new(FALSE, FALSE, sizeof(TypeRule)),
                           g_strsplit(g_getenv("TENSPECT_OPS") ?: "", ",", -1),
                           g_getenv("TENSPECT_RERUN") ?: "0"};
    g_array_set_clear_func(own->types, rule_clear);
    if (!own->times_only && *mode != '\0' && !g_str_equal(mode, "values"))
        return refuse(error, "TENSPECT_OPENCL", "values or times", mode);
    g_auto(GStrv) rules = g_strsplit(g_getenv("TENSPECT_TYPES") ?: "", ",", -1);
    for (char **rule = rules; *rule != NULL; rule++) {
        if (!add_rule(own->types, *rule, error))
            return FALSE;
    }
    return TRUE;
}

void
layer_settings_clear(LayerSettings *own)
{
    g_clear_pointer(&own->types, g_array_unref);
    g_clear_pointer(&own->ops, g_strfreev);
}
