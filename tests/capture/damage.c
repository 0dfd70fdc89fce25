/* damage RUN FILE...: cuts each file at every byte, and changes every byte, and opens the run. */
#include <glib.h>
#include <stdio.h>
#include <tenspect/tenspect.h>

static void
rewrite(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (file == NULL || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        g_error("cannot write %s", path);
}

/* A line for each tensor. NULL if the run does not open. */
static GStrv
describe(const char *run, gboolean *is_clean)
{
    TspContents *contents = tsp_open(run);
    if (contents == NULL)
        return NULL;
    GStrv lines = g_new0(char *, contents->tensor_count + 1);
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const TspTensor *tensor = contents->tensors[i];
        float v[4] = {0};
        tsp_read(contents, tensor, 0, 4, TSP_F32, v);
        lines[i] = g_strdup_printf("%s %s %a %a %a %a %a", tensor->op->name, tensor->name, v[0],
                                   v[1], v[2], v[3], tensor->summary->mean);
    }
    *is_clean = contents->result->verdict == TSP_VERDICT_CLEAN;
    tsp_close(contents);
    return lines;
}

/* Returns how many tensors are left, or -1. */
static int
survivors(const char *run, GStrv whole)
{
    gboolean is_clean = FALSE;
    g_auto(GStrv) lines = describe(run, &is_clean);
    for (guint i = 0; lines != NULL && lines[i] != NULL; i++) {
        if (!g_strv_contains((const char *const *)whole, lines[i]))
            return -1;
    }
    return lines == NULL || is_clean ? -1 : (int)g_strv_length(lines);
}

int
main(int argc, char **argv)
{
    gboolean is_clean = FALSE;
    g_auto(GStrv) whole = describe(argv[1], &is_clean);
    int faults = !is_clean, count = (int)g_strv_length(whole);
    for (int i = 2; i < argc; i++) {
        g_autofree char *bytes = NULL;
        gsize size = 0;
        faults += !g_file_get_contents(argv[i], &bytes, &size, NULL) || size == 0;
        int before = 0;
        for (gsize at = 0; at < size; at++) {
            rewrite(argv[i], bytes, at);
            int after_cut = survivors(argv[1], whole);
            bytes[at] ^= 0x10;
            rewrite(argv[i], bytes, size);
            bytes[at] ^= 0x10;
            /* A changed byte costs one record, which may be that of an op with two tensors. */
            if (after_cut < before || survivors(argv[1], whole) < count - 2) {
                printf("%s, byte %zu\n", argv[i], at);
                faults++;
            }
            before = MAX(before, after_cut);
        }
        faults += before != count;
        rewrite(argv[i], bytes, size);
    }
    puts(faults == 0 ? "no faults" : "failed");
    return faults != 0;
}
