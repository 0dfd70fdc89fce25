#include "lib/gpu/metadata.h"

#include <msgpack.h>

static gboolean
is_text(const msgpack_object *object, const char *text)
{
    return object->type == MSGPACK_OBJECT_STR && object->via.str.size == strlen(text) &&
           memcmp(object->via.str.ptr, text, strlen(text)) == 0;
}

/* Never NULL: what is absent, or of another type, is all zeros. */
static const msgpack_object *
member(const msgpack_object *map, const char *key, msgpack_object_type type)
{
    static const msgpack_object absent;
    for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        if (is_text(&map->via.map.ptr[i].key, key) && map->via.map.ptr[i].val.type == type)
            return &map->via.map.ptr[i].val;
    }
    return &absent;
}

static char *
text_of(const msgpack_object *map, const char *key)
{
    const msgpack_object_str *text = &member(map, key, MSGPACK_OBJECT_STR)->via.str;
    return g_strndup(text->ptr ?: "", text->size);
}

static uint64_t
number_of(const msgpack_object *map, const char *key)
{
    return member(map, key, MSGPACK_OBJECT_POSITIVE_INTEGER)->via.u64;
}

static void
read_arguments(const msgpack_object_array *args, Signature *signature)
{
    for (uint32_t i = 0; i < args->size; i++) {
        g_autofree char *kind = text_of(&args->ptr[i], ".value_kind");
        g_autofree char *name = text_of(&args->ptr[i], ".name");
        /* Those that the runtime fills in come last. */
        if (g_str_has_prefix(kind, "hidden_"))
            break;
        if (signature->is_known && i < signature->parameters->len)
            g_array_index(signature->parameters, TspParameter, i).name =
                g_string_chunk_insert(signature->texts, name);
        else if (!signature->is_known)
            signature_add(signature,
                          (TspParameter){g_str_equal(kind, "global_buffer") ? TSP_PARAMETER_POINTER
                                         : g_str_equal(kind, "by_value")
                                             ? TSP_PARAMETER_SCALAR
                                             : TSP_PARAMETER_UNSUPPORTED,
                                         .name = name},
                          number_of(&args->ptr[i], ".size"));
    }
    signature->is_known = TRUE;
}

void
metadata_read(const char *data, size_t size, const char *symbol, Signature *signature,
              KernelMetadata *metadata)
{
    msgpack_unpacked note;
    msgpack_unpacked_init(&note);
    if (msgpack_unpack_next(&note, data, size, NULL) == MSGPACK_UNPACK_SUCCESS) {
        g_autofree char *triple = text_of(&note.data, "amdhsa.target");
        if (strstr(triple, "--") != NULL && metadata->target == NULL)
            metadata->target = g_strdup(strstr(triple, "--") + 2);

        const msgpack_object_array *kernels =
            &member(&note.data, "amdhsa.kernels", MSGPACK_OBJECT_ARRAY)->via.array;
        for (uint32_t i = 0; i < kernels->size; i++) {
            const msgpack_object *kernel = &kernels->ptr[i];
            if (!is_text(member(kernel, ".name", MSGPACK_OBJECT_STR), symbol))
                continue;
            read_arguments(&member(kernel, ".args", MSGPACK_OBJECT_ARRAY)->via.array, signature);
            metadata->most_threads = number_of(kernel, ".max_flat_workgroup_size");
            metadata->static_shared_bytes = number_of(kernel, ".group_segment_fixed_size");
        }
    }
    msgpack_unpacked_destroy(&note);
}
