#include "tests/stand-in/stand-in.h"

#include <stdio.h>

char *stand_in_failure;

static int G_GNUC_PRINTF(2, 3) fail(G_GNUC_UNUSED const TspHost *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(stand_in_failure);
    stand_in_failure = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return -1;
}

static void
notice(G_GNUC_UNUSED const TspHost *host, G_GNUC_UNUSED const char *format, ...)
{
}

static const TspValue *
option(G_GNUC_UNUSED const TspHost *host, const char *name)
{
    return tsp_value_get(NULL, name);
}

static uint64_t
report(G_GNUC_UNUSED const TspHost *host, const TspFinding *finding)
{
    fprintf(stderr, "stand-in: the kernel %s\n", finding->message);
    abort();
}

const TspHost stand_in_host = {
    .fail = fail, .unavailable = fail, .notice = notice, .option = option, .report = report};

int
stand_in_injected(const char *function)
{
    g_autofree char *start = g_strconcat(function + strlen("do_"), "=", NULL);
    const char *wanted = g_getenv("STAND_IN_FAIL") ?: "";
    return g_str_has_prefix(wanted, start) ? (int)g_ascii_strtoll(wanted + strlen(start), NULL, 10)
                                           : 0;
}
