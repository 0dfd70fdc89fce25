#include "core/flow/run.h"

#include "core/flow/findings.h"

enum {
    MOST_NOTICES = 100
};

Run *
run_new(const TspHost *host, const TspObserver *observer)
{
    Run *run = g_new0(Run, 1);
    run->host = host;
    if (observer != NULL)
        memcpy(&run->observer, observer, MIN(observer->size, sizeof run->observer));
    if (run->observer.jobs <= 0)
        run->observer.jobs = (int32_t)g_get_num_processors();
    run->stages = g_ptr_array_new();
    run->findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    run->notices = g_ptr_array_new_with_free_func(g_free);
    run->noticed = g_hash_table_new(g_str_hash, g_str_equal);
    return run;
}

void
run_free(Run *run)
{
    g_ptr_array_unref(run->stages);
    g_ptr_array_unref(run->findings);
    g_ptr_array_unref(run->notices);
    g_hash_table_unref(run->noticed);
    g_free(run);
}

void
run_notice(Run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = run->notices->len < MOST_NOTICES ? g_strdup_vprintf(format, arguments)
                                                  : g_strdup("further notices are left out");
    va_end(arguments);

    if (g_hash_table_contains(run->noticed, text)) {
        g_free(text);
        return;
    }
    g_hash_table_add(run->noticed, text);
    g_ptr_array_add(run->notices, text);
}

void
run_progress(const Run *run, const char *what, uint64_t done, uint64_t total)
{
    if (run->observer.progress != NULL)
        run->observer.progress(run->observer.context, what, done, total);
}
