#include "plugins/analysis/extract/case.h"

#include "lib/analysis/tensor.h"
#include "lib/base/directory.h"
#include "lib/base/format.h"
#include "lib/base/temporary.h"
#include "lib/kernels/sources.h"
#include "lib/npy/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum {
    PIECE_ELEMENTS = 1 << 16
};

char *
describe_op(const TspOp *op)
{
    g_autofree char *name = format_op(op);
    GString *text = g_string_new(name);
    if (op->step != 0)
        g_string_append_printf(text, ", step %" PRId64, op->step);
    if (op->rank != 0)
        g_string_append_printf(text, ", rank %" PRId64, op->rank);
    return g_string_free(text, FALSE);
}

int
case_refuse(const Case *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = format_printable(reason);
    g_autofree char *op = describe_op(self->op);
    return self->host->fail(self->host, "cannot extract %s: %s", op, printable);
}

char *
case_path_for_shell(const Case *self, const char *name)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *whole = g_build_filename(self->folder, name, NULL);
    const char *path = whole;
    if (g_str_has_prefix(whole, here) && whole[strlen(here)] == '/' &&
        whole[strlen(here) + 1] != '-')
        path += strlen(here) + 1;
    const char *plain = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./";
    return path[strspn(path, plain)] == '\0' ? g_strdup(path) : g_shell_quote(path);
}

int
case_check_folder(const TspHost *host, const char *folder)
{
    g_autoptr(GPtrArray) names = directory_list(folder);
    if (names == NULL && errno != ENOENT)
        return host->fail(host, "cannot use %s: %s", folder, g_strerror(errno));
    for (guint i = 0; names != NULL && i < names->len; i++) {
        if (!g_str_has_prefix(names->pdata[i], TEMPORARY_PREFIX))
            return host->fail(host, "%s is not empty; give a new folder, or remove that one",
                              folder);
    }
    return 0;
}

static gboolean
has_file(const Case *self, const char *name)
{
    g_autofree char *path = output_folder_draft(self->files, name);
    return access(path, F_OK) == 0;
}

static Output *
open_new(Case *self, const char *name)
{
    if (!has_file(self, name))
        return output_folder_add(self->files, name);
    case_refuse(self, "two of its files are named %s", name);
    return NULL;
}

int
case_write(Case *self, const char *name, const void *data, size_t size)
{
    g_autoptr(Output) output = open_new(self, name);
    return output == NULL || output_write(output, data, size) < 0 ? -1 : output_commit(output);
}

static int
write_cleared(const Case *self, Output *output, const TspTensor *tensor)
{
    const TspHost *host = self->host;
    uint64_t size = host->dtype(tensor->view.dtype)->size, count = tsp_view_count(&tensor->view);
    g_autofree char *piece = g_malloc(PIECE_ELEMENTS * size);
    g_autofree double *parts = g_new(double, (size_t)2 * PIECE_ELEMENTS);
    for (uint64_t first = 0; first < count; first += PIECE_ELEMENTS) {
        uint64_t length = MIN(PIECE_ELEMENTS, count - first);
        if (host->read(host, tensor, first, length, tensor->view.dtype, piece) < 0 ||
            host->read(host, tensor, first, length, TSP_C128, parts) < 0)
            return case_refuse(self, "%s cannot be read", tensor->name);
        for (uint64_t i = 0; i < length; i++) {
            if (!isfinite(parts[2 * i]) || !isfinite(parts[2 * i + 1]))
                memset(piece + i * size, 0, size);
        }
        if (output_write(output, piece, length * size) < 0)
            return -1;
    }
    return 0;
}

static char *
unused_name(const Case *self, const char *subfolder, const char *wanted)
{
    g_autofree char *plain = sources_plain_name(wanted);
    for (guint copy = 1;; copy++) {
        g_autofree char *name = copy == 1 ? g_strdup_printf("%s/%s.npy", subfolder, plain)
                                          : g_strdup_printf("%s/%s-%u.npy", subfolder, plain, copy);
        if (!has_file(self, name))
            return g_steal_pointer(&name);
    }
}

char *
case_write_tensor(Case *self, const char *subfolder, const TspTensor *tensor, gboolean clears)
{
    const TspHost *host = self->host;
    gboolean is_bytes = tensor->view.dtype == TSP_OPAQUE;
    const char *image = tsp_value_get(&tensor->attributes, "image")->text;
    if (image != NULL || (is_bytes && !(tensor->flags & TSP_TENSOR_SHAPELESS))) {
        case_refuse(self, "%s is %s, which a case cannot hold", tensor->name,
                    image ?: tensor->original_dtype ?: "opaque");
        return NULL;
    }
    if (is_bytes ? tensor->storage == NULL : !tensor_has_values(tensor)) {
        case_refuse(self, "the run lacks the values of %s; record it again with --keep all",
                    tensor->name);
        return NULL;
    }
    TspView layout = {NULL, TSP_U8, tensor->view.ndim, tensor->view.shape};
    const TspTensor *bytes = is_bytes ? host->reinterpret(host, tensor, &layout, 0) : NULL;
    const TspTensor *typed = is_bytes ? bytes : tensor;
    if (typed == NULL)
        return NULL;
    g_autofree char *name = unused_name(self, subfolder, tensor->name);
    g_autoptr(GString) header = npy_make_header(&typed->view);
    g_autoptr(Output) output = open_new(self, name);
    gboolean is_written =
        output != NULL && output_write(output, header->str, header->len) == 0 &&
        (clears ? write_cleared(self, output, typed) : output_write_values(output, typed)) == 0 &&
        output_commit(output) == 0;
    host->release(bytes);
    return is_written ? g_steal_pointer(&name) : NULL;
}

GBytes *
case_artifact(const Case *self, const char *kind, const char *name)
{
    g_autofree char *key = g_strconcat(kind, " ", name, NULL);
    return g_hash_table_lookup(self->artifacts, key);
}

const TspTensor *
case_tensor(const Case *self, TspDirection direction, const char *name)
{
    for (guint i = 0; i < self->tensors->len; i++) {
        const TspTensor *tensor = self->tensors->pdata[i];
        if (tensor->direction == direction && g_strcmp0(tensor->name, name) == 0)
            return tensor;
    }
    return NULL;
}
