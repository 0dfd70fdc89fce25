#include "plugins/source/mindspore/damage.h"

int
damage_report(const TspHost *host, const TspOp *op, const char *path, const char *format, ...)
{
    g_autoptr(GString) message = g_string_new(path);
    g_string_append(message, path != NULL ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(message, format, arguments);
    va_end(arguments);
    TspFinding finding = {.kind = "unreadable",
                          .severity = TSP_WARNING,
                          .message = message->str,
                          .op = op,
                          .tensor = op != NULL ? op->name : NULL};
    return host->report(host, &finding) != 0 ? 0 : -1;
}
