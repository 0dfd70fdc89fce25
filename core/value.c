#include "core/value.h"

#include <tenspect/tenspect.h>

TspValue
value_copy(const TspValue *value)
{
    if (value->key == NULL && value->text == NULL && value->items == NULL)
        return *value;
    TspValue copy = *value;
    copy.key = g_strdup(value->key);
    copy.text = g_strdup(value->text);
    copy.items = NULL;
    copy.count = 0;
    for (size_t i = 0; i < value->count; i++)
        value_add(&copy, value->items[i]);
    return copy;
}

void
value_clear(TspValue *value)
{
    if (value->key == NULL && value->text == NULL && value->items == NULL) {
        *value = (TspValue){0};
        return;
    }
    for (size_t i = 0; i < value->count; i++)
        value_clear((TspValue *)&value->items[i]);
    g_free((void *)value->key);
    g_free((void *)value->text);
    g_free((void *)value->items);
    *value = (TspValue){0};
}

void
value_free(TspValue *value)
{
    if (value != NULL)
        value_clear(value);
    g_free(value);
}

static gboolean
has_keys(const TspValue *value)
{
    for (size_t i = 0; i < value->count; i++) {
        if (value->items == NULL || (value->type == TSP_VALUE_MAP && value->items[i].key == NULL) ||
            !has_keys(&value->items[i]))
            return FALSE;
    }
    return TRUE;
}

gboolean
value_is_map(const TspValue *value)
{
    return value->type == TSP_VALUE_MAP ? has_keys(value)
                                        : value->type == TSP_VALUE_NONE && value->count == 0;
}

static void
append(TspValue *container, TspValue item)
{
    TspValue *items = (TspValue *)container->items;
    size_t count = container->count;
    /* The capacity is not stored: it is the count, rounded up to a power of two. */
    if ((count & (count - 1)) == 0)
        items = g_renew(TspValue, items, MAX(count * 2, 1));
    items[container->count++] = item;
    container->items = items;
}

void
value_add(TspValue *container, TspValue item)
{
    append(container, value_copy(&item));
}

void
value_adopt(TspValue *container, const char *key, TspValue item)
{
    g_free((void *)item.key);
    item.key = g_strdup(key);
    append(container, item);
}

static GVariant *
pack_contents(const TspValue *value)
{
    switch (value->type) {
    case TSP_VALUE_BOOL:
        return g_variant_new_boolean(value->integer != 0);
    case TSP_VALUE_INT:
        return g_variant_new_int64(value->integer);
    case TSP_VALUE_UINT:
        return g_variant_new_uint64((guint64)value->integer);
    case TSP_VALUE_REAL:
        return g_variant_new_double(value->real);
    case TSP_VALUE_TEXT: /* As bytes, since paths and compiler logs need not be UTF-8. */
        return g_variant_new_bytestring(value->text != NULL ? value->text : "");
    case TSP_VALUE_LIST:
    case TSP_VALUE_MAP: {
        GVariantBuilder items;
        g_variant_builder_init(&items, G_VARIANT_TYPE("a(msv)"));
        for (size_t i = 0; i < value->count; i++)
            g_variant_builder_add_value(&items, value_pack(&value->items[i]));
        return g_variant_new("(ba(msv))", value->type == TSP_VALUE_MAP, &items);
    }
    default:
        return g_variant_new("()");
    }
}

GVariant *
value_pack(const TspValue *value)
{
    return g_variant_new("(msv)", value->key, pack_contents(value));
}

TspValue
value_unpack(GVariant *packed)
{
    char *key = NULL;
    g_autoptr(GVariant) contents = NULL;
    g_variant_get(packed, "(msv)", &key, &contents);

    const char *type = g_variant_get_type_string(contents);
    if (g_str_equal(type, "b"))
        return (TspValue)TSP_FLAG(key, g_variant_get_boolean(contents));
    if (g_str_equal(type, "x"))
        return (TspValue)TSP_INT(key, g_variant_get_int64(contents));
    if (g_str_equal(type, "t"))
        return (TspValue)TSP_UINT(key, g_variant_get_uint64(contents));
    if (g_str_equal(type, "d"))
        return (TspValue)TSP_REAL(key, g_variant_get_double(contents));
    if (g_str_equal(type, "ay"))
        return (TspValue)TSP_TEXT(key, g_variant_dup_bytestring(contents, NULL));
    if (!g_str_equal(type, "(ba(msv))"))
        return (TspValue)TSP_NONE(key);

    gboolean is_map = FALSE;
    g_autoptr(GVariant) items = NULL;
    g_variant_get(contents, "(b@a(msv))", &is_map, &items);
    TspValue container = {.key = key, .type = is_map ? TSP_VALUE_MAP : TSP_VALUE_LIST};
    for (gsize i = 0; i < g_variant_n_children(items); i++) {
        g_autoptr(GVariant) item = g_variant_get_child_value(items, i);
        append(&container, value_unpack(item));
    }
    return container;
}
