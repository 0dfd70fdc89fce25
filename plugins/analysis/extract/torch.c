#include "plugins/analysis/extract/torch.h"

#include "lib/base/embedded.h"
#include "lib/numerics/dtype.h"

extern const Embedded extract_script[];

const char *
torch_call_of(const TspOp *op)
{
    return tsp_value_get(&op->attributes, "torch_call")->text;
}

static json_object *
list_of(const int64_t *numbers, int32_t count)
{
    json_object *list = numbers != NULL ? json_object_new_array() : NULL;
    for (int32_t i = 0; list != NULL && i < count; i++)
        json_object_array_add(list, json_object_new_int64(numbers[i]));
    return list;
}

/* Turns {"tensor": SLOT} into {"tensor": {"file": ..., "dtype": ..., ...}}. */
static int
write_input(Case *self, json_object *holder, int64_t slot)
{
    const TspTensor *input = NULL;
    for (guint i = 0; i < self->tensors->len; i++) {
        const TspTensor *tensor = self->tensors->pdata[i];
        input = tensor->direction == TSP_INPUT && tensor->slot == slot ? tensor : input;
    }
    if (input == NULL)
        return case_refuse(self, "the run lacks one of its inputs");
    const TspView *view = &input->view;
    g_autofree char *path = case_write_tensor(self, "inputs", input, FALSE);
    if (path == NULL)
        return -1;
    const char *dtype = dtype_spelling(view->dtype, SPELLING_PYTHON);
    if (dtype == NULL)
        return case_refuse(self, "PyTorch has no type for %s", input->name);
    g_autofree char *device = g_utf8_make_valid(input->device ?: "cpu", -1);
    json_object *tensor = json_object_new_object();
    json_object_object_add(tensor, "file", json_object_new_string(path));
    json_object_object_add(tensor, "dtype", json_object_new_string(dtype));
    json_object_object_add(tensor, "shape", list_of(view->shape, view->ndim));
    json_object_object_add(tensor, "strides", list_of(input->original_strides, view->ndim));
    json_object_object_add(tensor, "device", json_object_new_string(device));
    return json_object_object_add(holder, "tensor", tensor);
}

static int
write_argument(Case *self, json_object *value)
{
    for (size_t i = 0;
         json_object_is_type(value, json_type_array) && i < json_object_array_length(value); i++) {
        if (write_argument(self, json_object_array_get_idx(value, i)) < 0)
            return -1;
    }
    json_object *inside = NULL;
    if (json_object_object_get_ex(value, "tensor", &inside))
        return write_input(self, value, json_object_get_int64(inside));
    if (json_object_object_get_ex(value, "empty", &inside) && inside == NULL)
        return case_refuse(self, "it takes a sparse or a nested tensor");
    const char *opaque = json_object_get_string(json_object_object_get(value, "opaque"));
    if (g_strcmp0(opaque, "Generator") == 0)
        self->host->notice(self->host, "its generator was not recorded; the script seeds its own");
    else if (opaque != NULL)
        return case_refuse(self, "it takes a %s, which was not recorded", opaque);
    return 0;
}

int
torch_write(Case *self)
{
    const TspHost *host = self->host;
    g_autoptr(json_object) given = json_tokener_parse(torch_call_of(self->op));
    json_object *args = json_object_object_get(given, "args");
    json_object *kwargs = json_object_object_get(given, "kwargs");
    if (!json_object_is_type(args, json_type_array) ||
        !json_object_is_type(kwargs, json_type_object) || self->op->type == NULL)
        return case_refuse(self, "the record of its call makes no sense");
    if (host->option(host, "expect")->integer)
        return case_refuse(self, "--expect is only for kernels");
    if (write_argument(self, args) < 0)
        return -1;
    json_object_iter item;
    json_object_object_foreachC(kwargs, item)
    {
        if (write_argument(self, item.val) < 0)
            return -1;
    }

    g_autofree char *type = g_utf8_make_valid(self->op->type, -1);
    g_autofree char *device = g_utf8_make_valid(
        (self->tensors->len > 0 ? ((const TspTensor *)self->tensors->pdata[0])->device : NULL)
            ?: "cpu",
        -1);
    g_autoptr(json_object) call = json_object_new_object();
    json_object_object_add(call, "operator", json_object_new_string(type));
    json_object_object_add(call, "device", json_object_new_string(device));
    json_object_object_add(call, "args", json_object_get(args));
    json_object_object_add(call, "kwargs", json_object_get(kwargs));
    g_autofree char *text = g_strconcat(
        json_object_to_json_string_ext(call, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                 JSON_C_TO_STRING_NOSLASHESCAPE),
        "\n", NULL);
    const char *script = embedded_text(extract_script, SCRIPT_FILE);
    return case_write(self, "call.json", text, strlen(text))
               ?: case_write(self, SCRIPT_FILE, script, strlen(script));
}
