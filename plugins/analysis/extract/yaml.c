#include "plugins/analysis/extract/yaml.h"

/* Only ASCII, since YAML has line breaks and forbidden characters beyond it too. */
static void
append_escaped(GString *yaml, const char *text, gboolean in_quotes)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (in_quotes && (letter == '"' || letter == '\\'))
            g_string_append_c(yaml, '\\');
        g_string_append_printf(yaml,
                               g_ascii_isprint(*at) ? "%c"
                               : letter <= 0xffff   ? "\\u%04x"
                                                    : "\\U%08x",
                               letter);
    }
}

void
yaml_append_text(GString *yaml, const char *text)
{
    gboolean is_plain = g_regex_match_simple("^-?\\w[\\w./+=-]*\\z", text, G_REGEX_RAW, 0) &&
                        g_str_is_ascii(text) && g_ascii_strcasecmp(text, "null") != 0;
    g_string_append(yaml, is_plain ? "" : "\"");
    append_escaped(yaml, text, TRUE);
    g_string_append(yaml, is_plain ? "" : "\"");
}

/* On one line. A map's nulls are left out. */
static void
append_json(GString *yaml, json_object *value)
{
    if (json_object_is_type(value, json_type_array)) {
        g_string_append_c(yaml, '[');
        for (size_t i = 0; i < json_object_array_length(value); i++)
            append_json(g_string_append(yaml, i > 0 ? ", " : ""),
                        json_object_array_get_idx(value, i));
        g_string_append_c(yaml, ']');
    } else if (json_object_is_type(value, json_type_object)) {
        size_t start = g_string_append_c(yaml, '{')->len;
        json_object_iter item;
        json_object_object_foreachC(value, item)
        {
            if (item.val == NULL)
                continue;
            yaml_append_text(g_string_append(yaml, yaml->len > start ? ", " : ""), item.key);
            append_json(g_string_append(yaml, ": "), item.val);
        }
        g_string_append_c(yaml, '}');
    } else if (value == NULL) {
        g_string_append(yaml, "null");
    } else {
        yaml_append_text(yaml, json_object_get_string(value));
    }
}

void
yaml_append_entry(GString *yaml, int indent, const char *key, json_object *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_json(text, value);
    if (g_strv_contains((const char *const[]){"null", "\"\"", "[]", "{}", NULL}, text->str))
        return;
    g_string_append_printf(yaml, "%*s", indent, "");
    yaml_append_text(yaml, key);
    g_string_append_printf(yaml, ": %s\n", text->str);
}

void
yaml_append_comment(GString *yaml, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    append_escaped(g_string_append(yaml, "# "), text, FALSE);
    g_string_append_c(yaml, '\n');
}
