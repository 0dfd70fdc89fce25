/* Writes each tensor as a .npy file below a folder. */
#include "lib/npy/npy.h"
#include "lib/analysis/output-folder.h"
#include "lib/base/format.h"
#include "lib/numerics/dtype.h"
#include "plugins/analysis/export/exported.h"

#include <tenspect/plugin.h>

enum {
    LONGEST_PART = 200,
    LONGEST_PATH = 2000
};

typedef struct {
    Exported exported; /* First, for exported_finish(). */
    OutputFolder *folder;
} Npy;

static void
shorten(GString *text, size_t start, size_t longest)
{
    if (text->len - start <= longest)
        return;
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str + start, -1);
    size_t end = start + longest - 20;
    while ((text->str[end] & 0xc0) == 0x80 || text->str[end - 1] == '/')
        end--;
    g_string_append_printf(g_string_truncate(text, end), "~%.16s", digest);
}

/* As in a URL, for whatever a file system, a shell or Windows would take for more than text. */
static void
append_part(GString *path, const char *part, gboolean is_folder)
{
    size_t start = path->len, length = strlen(part);
    gboolean is_utf8 = g_utf8_validate(part, -1, NULL);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)part[i];
        gboolean is_plain =
            byte >= 0x80 ? is_utf8 : g_ascii_isalnum(byte) || strchr("._-+#,@[]() ", byte) != NULL;
        gboolean is_misplaced = (i == 0 && strchr(".-+@ ", byte) != NULL) ||
                                (is_folder && g_str_equal(part + i, ".npy"));
        g_string_append_printf(path, is_plain && !is_misplaced ? "%c" : "%%%02X", byte);
    }
    g_string_append(path, length == 0 ? "%" : "");
    shorten(path, start, LONGEST_PART);
}

static char *
as_path(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(*name != '\0' ? name : "%", "/", -1);
    GString *path = g_string_new(NULL);
    for (char **part = parts; *part != NULL; part++)
        append_part(g_string_append(path, part != parts ? "/" : ""), *part, part[1] != NULL);
    shorten(path, 0, LONGEST_PATH);
    return g_string_free(path, FALSE);
}

static int
npy_event(const TspHost *host, void *state, const TspEvent *event)
{
    Npy *npy = state;
    Exported *exported = &npy->exported;
    const TspTensor *tensor = event->tensor;
    if (event->type != TSP_EVENT_TENSOR || !exported_admit(exported, host, tensor))
        return 0;
    g_autofree char *name = exported_name(exported, tensor, as_path);
    g_autofree char *file = g_strconcat(name, ".npy", NULL);
    npy->folder = npy->folder ?: output_folder_open(host, host->option(host, "output")->text);
    g_autoptr(Output) output = npy->folder != NULL ? output_folder_add(npy->folder, file) : NULL;
    g_autoptr(GString) header = npy_make_header(&tensor->view);
    if (output == NULL || output_write(output, header->str, header->len) < 0 ||
        output_write_values(output, tensor) < 0)
        return -1;
    if (dtype_spelling(tensor->view.dtype, SPELLING_NPY) == NULL)
        host->notice(host,
                     "NumPy has no %s, so those files hold its bytes; view them with ml_dtypes",
                     host->dtype(tensor->view.dtype)->name);
    exported->written++;
    return output_commit(output);
}

static int
npy_conclude(const TspHost *host, void *state, const TspResult *result)
{
    const Npy *npy = state;
    if (result_broke_off(result))
        return 0;
    if (output_folder_commit(npy->folder) < 0)
        return -1;
    host->print(host, "wrote %s below %s\n", format_count(npy->exported.written, "file").text,
                host->option(host, "output")->text);
    return 0;
}

static void
npy_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Npy *npy = state;
    exported_clear(&npy->exported);
    g_clear_pointer(&npy->folder, output_folder_free);
}

static const TspOption options[] = {
    {"output", TSP_OPTION_PATH, .flags = TSP_OPTION_REQUIRED | TSP_OPTION_OUTPUT,
     .help = "the folder to write to"},
    {0},
};

TSP_ANALYSIS(.name = "npy", .summary = "writes each tensor as a NumPy file", .options = options,
             .state_size = sizeof(Npy), .close = npy_close, .event = npy_event,
             .finish = exported_finish, .conclude = npy_conclude);
