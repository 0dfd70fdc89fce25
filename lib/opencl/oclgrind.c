#include "lib/opencl/oclgrind.h"

#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOG_VARIABLE "OCLGRIND_LOG"
#define RACES_VARIABLE "OCLGRIND_DATA_RACES"

struct OclgrindLog {
    int descriptor;
    char *users_log; /* Optional: it gets all that we read. */
    gboolean sets_races;
};

static int
is_oclgrind(struct dl_phdr_info *library, G_GNUC_UNUSED size_t size, G_GNUC_UNUSED void *unused)
{
    return strstr(library->dlpi_name, "liboclgrind") != NULL;
}

OclgrindLog *
oclgrind_begin(void)
{
    int descriptor =
        dl_iterate_phdr(is_oclgrind, NULL) != 0 ? memfd_create("oclgrind", MFD_CLOEXEC) : -1;
    if (descriptor < 0)
        return NULL;
    OclgrindLog log = {descriptor, g_strdup(g_getenv(LOG_VARIABLE)),
                       g_getenv(RACES_VARIABLE) == NULL};
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor);
    g_setenv(LOG_VARIABLE, path, TRUE);
    g_setenv(RACES_VARIABLE, "1", FALSE);
    return g_memdup2(&log, sizeof log);
}

void
oclgrind_end(OclgrindLog *log)
{
    if (log == NULL)
        return;
    if (log->users_log != NULL)
        g_setenv(LOG_VARIABLE, log->users_log, TRUE);
    else
        g_unsetenv(LOG_VARIABLE);
    if (log->sets_races)
        g_unsetenv(RACES_VARIABLE);
}

void
oclgrind_free(OclgrindLog *log)
{
    close(log->descriptor);
    g_free(log->users_log);
    g_free(log);
}

void
oclgrind_report_free(OclgrindReport *report)
{
    g_free(report->kernel);
    g_free(report->message);
    g_free(report->file);
    g_free(report);
}

static void
classify(OclgrindReport *report, const char *headline)
{
    static const struct {
        const char *words, *kind, *access;
    } known[] = {{"OCLGRIND FATAL ERROR", "incomplete"},
                 {"data race", "race"},
                 {"mapped", "race"},
                 {"divergence", "barrier"},
                 {"Invalid read of size", "out_of_bounds", "read"},
                 {"Invalid write of size", "out_of_bounds", "write"},
                 {"exceeds static array size", "out_of_bounds"},
                 {"read-only buffer", "input_modified"},
                 {"write-only buffer", "unwritten", "read"},
                 {"ninitialized", "unwritten", "read"},
                 {"", "crash"}};
    for (size_t i = 0; report->kind == NULL && i < G_N_ELEMENTS(known); i++) {
        if (strstr(headline, known[i].words) != NULL) {
            report->kind = known[i].kind;
            report->access = known[i].access;
        }
    }
}

static char *
find_group(const char *pattern, const char *line, int group)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, line, 0, &match) ? g_match_info_fetch(match, group) : NULL;
}

/* Its instructions mean little to a user, and the source that it quotes ignores #line. */
static void
add_evidence(OclgrindReport *report, GString *message, char *line)
{
    static const char place[] = "^At line (\\d+) .*? of (.*):$";
    g_autofree char *number = find_group(place, g_strstrip(line), 1);
    g_autofree char *file = find_group(place, line, 2);
    g_autofree char *item = find_group("(?:ntity|Work-item): +Global(\\S+)", line, 1);
    if (item != NULL)
        g_string_append_printf(message, "\nwork-item %s", item);
    else if (g_str_has_prefix(line, "Only "))
        g_string_append_printf(message, "\nonly %s", line + strlen("Only "));
    if (number != NULL)
        g_string_append_printf(message, ", at %s:%s", file, number);
    if (number != NULL && report->file == NULL) {
        report->file = g_steal_pointer(&file);
        report->line = (int)g_ascii_strtoll(number, NULL, 10);
    }
}

static gboolean
is_alike(const void *a, const void *b)
{
    const OclgrindReport *left = a, *right = b;
    return g_str_equal(left->kind, right->kind) && g_strcmp0(left->kernel, right->kernel) == 0;
}

static void
add_report(GPtrArray *reports, const char *text)
{
    if (g_str_has_prefix(text, "Oclgrind:") && strstr(text, "suppressing further errors") != NULL) {
        OclgrindReport silence = {
            "incomplete", .message = g_strdup("Oclgrind has stopped reporting faults; mend the "
                                              "first ones, or raise OCLGRIND_MAX_ERRORS")};
        g_ptr_array_add(reports, g_memdup2(&silence, sizeof silence));
    }
    const char *named = strstr(text, "\tKernel:");
    if (named == NULL)
        return;
    named += strlen("\tKernel:");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    OclgrindReport *report = g_new0(OclgrindReport, 1);
    report->kernel = g_strstrip(g_strndup(named, strcspn(named, "\n")));
    classify(report, lines[0]);
    if (g_ptr_array_find_with_equal_func(reports, report, is_alike, NULL)) {
        oclgrind_report_free(report);
        return;
    }
    GString *message = g_string_new(NULL);
    if (g_str_equal(report->kind, "incomplete"))
        g_string_printf(message, "Oclgrind cannot run %s, so use another device: %s",
                        report->kernel, g_strstrip(lines[1] ?: lines[0]));
    else
        g_string_printf(message, "has a fault that Oclgrind reports: %s", lines[0]);
    for (char **line = lines + 1; *line != NULL; line++)
        add_evidence(report, message, *line);
    report->message = g_string_free(message, FALSE);
    g_ptr_array_add(reports, report);
}

static GString *
read_new_text(const OclgrindLog *log)
{
    GString *text = g_string_new(NULL);
    char block[BUFSIZ];
    for (ssize_t size; (size = read(log->descriptor, block, sizeof block)) > 0;)
        g_string_append_len(text, block, size);
    FILE *copy = log->users_log != NULL && text->len > 0 ? fopen(log->users_log, "ae") : NULL;
    if (copy != NULL) {
        fputs(text->str, copy);
        fclose(copy);
    }
    return text;
}

GPtrArray *
oclgrind_read(OclgrindLog *log)
{
    GPtrArray *reports = g_ptr_array_new_with_free_func((GDestroyNotify)oclgrind_report_free);
    g_autoptr(GString) all = read_new_text(log);
    if (all->len == 0)
        return reports;
    /* An empty line comes before each, and only a first line is not indented. */
    g_auto(GStrv) texts = g_regex_split_simple("\\n\\n(?=\\S)", all->str, G_REGEX_RAW, 0);
    for (char **text = texts; *text != NULL; text++)
        add_report(reports, g_strchug(*text));
    return reports;
}

TspFinding
oclgrind_finding(const OclgrindReport *report, TspValue details[OCLGRIND_DETAILS])
{
    TspFinding finding = {.kind = report->kind, .message = report->message};
    size_t count = 0;
    if (tsp_finding_is_gap(&finding)) {
        finding.severity = TSP_WARNING;
        details[count++] = (TspValue)TSP_TEXT("reason", "unseen");
    } else if (report->access != NULL) {
        details[count++] = (TspValue)TSP_TEXT("access", report->access);
    }
    if (report->file != NULL) {
        details[count++] = (TspValue)TSP_TEXT("source_file", report->file);
        details[count++] = (TspValue)TSP_INT("source_line", report->line);
    }
    finding.details = (TspValue)TSP_MAP(NULL, details, count);
    return finding;
}
