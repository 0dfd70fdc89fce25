#include "plugins/analysis/html/redact.h"

enum {
    LONGEST_DELIMITER = 16, /* Of a raw string in C++. */
    DEEPEST_STRING = 16
};

static gboolean
is_word(char letter)
{
    return g_ascii_isalnum(letter) || letter == '_';
}

static const char *
word_before(const char *text, const char *at)
{
    while (at > text && is_word(at[-1]))
        at--;
    return at;
}

/*
 * Each of these returns the end of what starts at `at`. What is not closed runs to the text's end.
 */

static const char *
end_of_mark(const char *at, const char *mark)
{
    const char *end = strstr(at, mark);
    return end != NULL ? end + strlen(mark) : at + strlen(at);
}

static const char *
end_of_python_string(const char *text, const char *at, int depth)
{
    const char *prefix = word_before(text, at);
    gboolean has_fields = at - prefix <= 2 && prefix + strcspn(prefix, "fFtT\"'") < at;
    const char *mark = at;
    size_t length = at[1] == *at && at[2] == *at ? 3 : 1;
    int braces = 0;
    for (at += length; *at != '\0';) {
        if (braces == 0 && strncmp(at, mark, length) == 0)
            return at + length;
        if (braces > 0 && (*at == '"' || *at == '\'')) {
            /* A field may hold strings in the same quotes. */
            at = depth < DEEPEST_STRING ? end_of_python_string(text, at, depth + 1)
                                        : at + strlen(at);
        } else if ((*at == '\\' && at[1] != '\0' && at[1] != '{' && at[1] != '}') ||
                   (braces == 0 && *at == '{' && at[1] == '{')) {
            at += 2;
        } else {
            braces += has_fields * ((*at == '{') - (*at == '}' && braces > 0));
            at++;
        }
    }
    return at;
}

static const char *
end_of_c_string(const char *text, const char *at)
{
    size_t length = strcspn(at + 1, "( \n");
    if (*at == '"' && at > text && at[-1] == 'R' && at[1 + length] == '(' &&
        length <= LONGEST_DELIMITER) {
        g_autofree char *mark = g_strdup_printf(")%.*s\"", (int)length, at + 1);
        return end_of_mark(at + 2 + length, mark);
    }
    /* An apostrophe in an #error or an #if 0 ends with its line. */
    char mark = *at++;
    while (*at != '\0' && *at != '\n' && *at != mark)
        at += *at == '\\' && at[1] != '\0' ? 2 + (at[1] == '\r' && at[2] == '\n') : 1;
    return at + (*at == mark);
}

static const char *
end_of_comment(const char *at, gboolean is_python)
{
    if (is_python)
        return *at == '#' ? at + strcspn(at, "\r\n") : at;
    if (g_str_has_prefix(at, "/*"))
        return end_of_mark(at + 2, "*/");
    if (!g_str_has_prefix(at, "//"))
        return at;
    while (*at != '\0' && *at != '\n')
        at += *at == '\\' && at[1] != '\0' ? 2 + (at[1] == '\r' && at[2] == '\n') : 1;
    return at;
}

static void
append_line_ends(GString *kept, const char *from, const char *to)
{
    for (; from < to; from++) {
        if (*from == '\n')
            g_string_append_c(kept, '\n');
    }
}

char *
redact_source(const char *text, const char *name)
{
    gboolean is_python = g_str_has_suffix(name, ".py");
    GString *kept = g_string_new(NULL);
    for (const char *at = text, *end; *at != '\0'; at = end) {
        gboolean is_quote =
            *at == '"' ||
            /* In C++, 1'000 is a number. */
            (*at == '\'' && (is_python || !g_ascii_isdigit(*word_before(text, at))));
        if (is_quote) {
            end = is_python ? end_of_python_string(text, at, 0) : end_of_c_string(text, at);
            g_string_append_printf(kept, "%c" REDACTED "%c", *at, *at);
        } else if ((end = end_of_comment(at, is_python)) == at) {
            g_string_append_c(kept, *end++);
            continue;
        }
        append_line_ends(kept, at, end);
    }
    return g_string_free(kept, FALSE);
}

static size_t
indent_of(const char *line)
{
    return strspn(line, " \t");
}

/* As under a compiler's quotation: only marks such as "   ~~^~~". */
static gboolean
is_pointer(const char *line)
{
    return line != NULL && strchr(line, '^') != NULL && line[strspn(line, " \t|~^")] == '\0';
}

char *
redact_quotations(const char *text)
{
    if (text == NULL || strchr(text, '\n') == NULL)
        return g_strdup(text);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    GString *kept = g_string_new(NULL);
    size_t frame_indent = SIZE_MAX;
    for (char **line = lines; *line != NULL; line++) {
        const char *start = *line + indent_of(*line);
        gboolean is_frame = g_str_has_prefix(start, "File \"");
        /* A traceback may have lost the indent of its first line. */
        gboolean is_in_frame = !is_frame && indent_of(*line) > frame_indent;
        frame_indent = is_frame ? indent_of(*line) : is_in_frame ? frame_indent : SIZE_MAX;
        gboolean is_listing = g_str_has_prefix(start + strspn(start, "0123456789 +"), "| ");
        if (line == lines ||
            !(is_in_frame || is_listing || is_pointer(*line) || is_pointer(line[1])))
            g_string_append_printf(kept, "%s%s", line > lines ? "\n" : "", *line);
    }
    return g_string_free(kept, FALSE);
}

/*
 * An op that the program declares may hold any text. Launches and PyTorch's ops hold only a
 * runtime's arguments.
 */
static gboolean
has_own_texts(const TspOp *op)
{
    return (op->flags & TSP_OP_AMONG_UNSEEN) && op->launch == NULL &&
           tsp_value_get(&op->attributes, "torch_call")->type == TSP_VALUE_NONE;
}

/* Takes `text`, and returns it with each match replaced by what `replace` appends. */
static char *
replace_matches(char *text, const char *pattern, GRegexEvalCallback replace)
{
    g_autofree char *old = text;
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(regex, old, -1, 0, 0, replace, NULL, NULL) ?: g_strdup(REDACTED);
}

/* Each of these keeps a match's first group, and redacts its second. */

static gboolean
blank_match(const GMatchInfo *match, GString *kept, G_GNUC_UNUSED void *unused)
{
    g_autofree char *head = g_match_info_fetch(match, 1);
    g_string_append_printf(kept, "%s" REDACTED, head);
    return FALSE;
}

static gboolean
blank_code(const GMatchInfo *match, GString *kept, G_GNUC_UNUSED void *unused)
{
    g_autofree char *head = g_match_info_fetch(match, 1), *code = g_match_info_fetch(match, 2);
    g_autofree char *redacted = redact_source(code, "");
    g_string_append_printf(kept, "%s%s", head, redacted);
    return FALSE;
}

/* A program may put any text where an exception goes, so its type stays only if named like one. */
static char *
redact_exception(const char *text)
{
    g_autofree char *type = g_strndup(text, strcspn(text, ":"));
    if (!g_regex_match_simple("^[\\w.]*(Error|Exception|Warning|Interrupt|Iteration|Exit)\\z", type,
                              G_REGEX_RAW, 0))
        return g_strdup(REDACTED);
    return g_strconcat(type, text[strlen(type)] != '\0' ? ": " REDACTED : "", NULL);
}

static gboolean
blank_exception(const GMatchInfo *match, GString *kept, G_GNUC_UNUSED void *unused)
{
    g_autofree char *head = g_match_info_fetch(match, 1), *text = g_match_info_fetch(match, 2);
    g_autofree char *redacted = redact_exception(text);
    g_string_append_printf(kept, "%s%s", head, redacted);
    return FALSE;
}

static char *
blank_definitions(char *text)
{
    return strstr(text, "-D") == NULL && strstr(text, "--define") == NULL
               ? text
               : replace_matches(text,
                                 "((?:-D|--define-macro[= ])\\s*[^\\s=]*=)"
                                 "(?!-?[\\d.]+(?:e[-+]?\\d{1,3})?[fFuUlL]{0,3}(?:\\s|\\z))"
                                 "((?:\\\\.|\\S)+)",
                                 blank_match);
}

char *
redact_options(const char *options)
{
    return blank_definitions(redact_source(options, ""));
}

#define UNTIL_TRACEBACK "((?s).*?)(?=\\n +File \"|\\z)"

/* Where a message quotes the program. The hint spares most messages the pattern. */
static const struct {
    const char *hint, *pattern;
    GRegexEvalCallback replace;
} quotations[] = {
    {"exception", "(of an exception inside (?s:.*?), step -?\\d+: )" UNTIL_TRACEBACK,
     blank_exception},
    {"raised", "(raised [^\\s:]+: )" UNTIL_TRACEBACK, blank_match},
    {"what()", "(what\\(\\): +)((?s).*)", blank_match},
    /* Ours, the C library's and CUDA's. A long condition is cut short, and has no end. */
    {"ssertion", "([Aa]ssertion [`'])(.*(?=', at |['`] failed)|.*)", blank_code},
    {"options", "(refuses the options )((?s).*)", blank_match},
    /* A compiler repeats an #error, a static_assert and any token that it rejects. */
    {": ", "((?::\\d+|\\(\\d+\\)): (?:fatal |catastrophic )?(?:error|warning|note)[^:\\n]*: )(.*)",
     blank_match},
    {": ", "(?m)^( *(?:error|warning|note): .*?:\\d+:\\d+:? )(.*)", blank_match},
};

char *
redact_message(const char *message)
{
    if (message == NULL)
        return NULL;
    g_autofree char *text = g_strdup(message);
    for (size_t i = 0; i < G_N_ELEMENTS(quotations); i++) {
        if (strstr(text, quotations[i].hint) != NULL)
            text = replace_matches(text, quotations[i].pattern, quotations[i].replace);
    }
    return blank_definitions(redact_quotations(text));
}

/* A copy that owns its keys and texts. With `is_own`, none of those below `value` stays. */
static TspValue
redact_value(const TspValue *value, gboolean is_own)
{
    TspValue copy = *value;
    gboolean has_items = value->type == TSP_VALUE_LIST || value->type == TSP_VALUE_MAP;
    TspValue *items = has_items ? g_new(TspValue, value->count) : NULL;
    copy.items = items;
    copy.count = has_items ? value->count : 0;
    copy.key = g_strdup(is_own && value->key != NULL ? REDACTED : value->key);
    copy.text = is_own && value->text != NULL ? g_strdup(REDACTED) : redact_message(value->text);
    for (size_t i = 0; i < copy.count; i++)
        items[i] = redact_value(&value->items[i], is_own);
    return copy;
}

/* An argument's name stays. In "users/alice", what follows it is a dictionary's key. */
static char *
redact_name(const char *name)
{
    const char *slash = *name == '$' ? NULL : strchr(name, '/');
    return slash != NULL ? g_strdup_printf("%.*s/" REDACTED, (int)(slash - name), name)
                         : g_strdup(name);
}

static TspValue
redact_attribute(const TspOp *op, const TspValue *attribute)
{
    const char *name = attribute->key ?: "";
    gboolean is_own = has_own_texts(op) && !(g_str_equal(name, "device") &&
                                             g_str_has_prefix(op->type ?: "", "clEnqueue"));
    TspValue copy = redact_value(attribute, is_own);
    g_free((void *)copy.key);
    copy.key = is_own ? redact_name(name) : g_strdup(name);
    if (g_str_equal(name, "exception") && attribute->text != NULL) {
        g_free((void *)copy.text);
        copy.text = redact_exception(attribute->text);
    }
    return copy;
}

TspValue
redact_attributes(const TspOp *op, const TspValue *attributes)
{
    TspValue *items = g_new(TspValue, attributes->count);
    for (size_t i = 0; i < attributes->count; i++)
        items[i] = redact_attribute(op, &attributes->items[i]);
    return (TspValue)TSP_MAP(NULL, items, attributes->count);
}

TspValue
redact_details(const TspValue *details)
{
    return redact_value(details, FALSE);
}

void
redacted_attributes_clear(TspValue *attributes)
{
    for (size_t i = 0; i < attributes->count; i++)
        redacted_attributes_clear((TspValue *)&attributes->items[i]);
    g_free((void *)attributes->items);
    g_free((void *)attributes->key);
    g_free((void *)attributes->text);
}
