/* Short ways to build a JSON Schema. Each takes over the values that it puts into another. */
#pragma once

#include <glib.h>
#include <json.h>

static inline json_object *
text(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_object_new_string(valid);
}

static inline json_object *
put(json_object *map, const char *key, json_object *value)
{
    g_autofree char *valid = g_utf8_make_valid(key, -1);
    json_object_object_add(map, valid, value);
    return map;
}

static inline json_object *
get(json_object *map, const char *key)
{
    return json_object_object_get(map, key);
}

static inline json_object *
map_of(const char *key, json_object *value)
{
    return put(json_object_new_object(), key, value);
}

/* Adds to the list under `key`, which it starts if need be. */
static inline json_object *
append(json_object *map, const char *key, json_object *item)
{
    if (get(map, key) == NULL)
        put(map, key, json_object_new_array());
    json_object_array_add(get(map, key), item);
    return map;
}

/* An editor offers the keys in "properties", but not those that match a pattern. */
static inline void
allow_keys(json_object *schema, const char *pattern)
{
    if (get(schema, "patternProperties") == NULL)
        put(schema, "patternProperties", json_object_new_object());
    put(get(schema, "patternProperties"), pattern, json_object_new_boolean(TRUE));
}

static inline json_object *
either(json_object *first, json_object *second)
{
    return append(append(json_object_new_object(), "anyOf", first), "anyOf", second);
}

static inline json_object *
defined_as(const char *name)
{
    g_autofree char *pointer = g_strconcat("#/definitions/", name, NULL);
    return map_of("$ref", text(pointer));
}

/* Beside "$ref", all other keywords would be ignored. */
static inline json_object *
extensible(json_object *schema)
{
    if (get(schema, "$ref") != NULL) {
        append(schema, "allOf", map_of("$ref", json_object_get(get(schema, "$ref"))));
        json_object_object_del(schema, "$ref");
    }
    return schema;
}

/* NULL where there is no map, or it is empty. */
static inline struct lh_entry *
first_entry(json_object *map)
{
    return json_object_is_type(map, json_type_object) ? json_object_get_object(map)->head : NULL;
}
