#include "cli/schema-loosen.h"

#include "cli/schema-parts.h"

static void loosen(json_object *schema);

static gboolean
is_required(json_object *schema, const char *key)
{
    json_object *required = get(schema, "required");
    for (size_t i = 0; required != NULL && i < json_object_array_length(required); i++) {
        if (g_str_equal(json_object_get_string(json_object_array_get_idx(required, i)), key))
            return TRUE;
    }
    return FALSE;
}

/* Lets the value that `owner` describes under `key` also be the definition `other`. */
static void
allow_also(json_object *owner, const char *key, const char *other)
{
    json_object *strict = get(owner, key);
    if (!json_object_is_type(strict, json_type_object))
        return;
    loosen(strict);
    json_object *loose = either(json_object_get(strict), defined_as(other));
    for (const char *const *note = (const char *[]){"description", "default", NULL}; *note != NULL;
         note++) {
        if (get(strict, *note) != NULL)
            put(loose, *note, json_object_get(get(strict, *note)));
        json_object_object_del(strict, *note);
    }
    json_object_object_add(owner, key, loose);
}

static void
loosen_each(json_object *list)
{
    for (size_t i = 0; list != NULL && i < json_object_array_length(list); i++)
        loosen(json_object_array_get_idx(list, i));
}

static void
loosen(json_object *schema)
{
    if (!json_object_is_type(schema, json_type_object))
        return;
    json_object *properties = get(schema, "properties");
    for (struct lh_entry *entry = first_entry(properties); entry != NULL; entry = entry->next)
        allow_also(properties, entry->k, is_required(schema, entry->k) ? "placeholder" : "unset");
    allow_also(schema, "items", "placeholder");
    allow_also(schema, "additionalProperties", "unset");
    if (json_object_is_type(get(schema, "additionalProperties"), json_type_boolean))
        allow_keys(schema, "\\$\\{");
    loosen_each(get(schema, "anyOf"));
    loosen_each(get(schema, "allOf"));
    loosen(get(schema, "then"));
    loosen(get(schema, "else"));
}

void
schema_loosen(json_object *root)
{
    for (struct lh_entry *entry = first_entry(get(root, "definitions")); entry != NULL;
         entry = entry->next)
        loosen(lh_entry_v(entry));
    loosen(root);
}
