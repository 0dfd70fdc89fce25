#include "core/error.h"

#include <tenspect/tenspect.h>

static GPrivate last_error = G_PRIVATE_INIT(g_free);

gboolean
fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(CORE_ERROR, ERROR_FAILED, format, arguments));
    va_end(arguments);
    return FALSE;
}

void
error_publish(GError *error)
{
    g_private_replace(&last_error, g_strdup(error->message));
    g_error_free(error);
}

const char *
tsp_error(void)
{
    const char *message = g_private_get(&last_error);
    return message != NULL ? message : "";
}
