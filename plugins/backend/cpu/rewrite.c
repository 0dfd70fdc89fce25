#include "plugins/backend/cpu/rewrite.h"

#include <glib.h>

#define TYPE_PREFIX "tenspect_type_"

typedef struct {
    const char *start;
    size_t length;
} Token;

static gboolean
is_word_part(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (c & 0x80) != 0;
}

static gboolean
is(Token token, const char *text)
{
    return token.length == strlen(text) && memcmp(token.start, text, token.length) == 0;
}

/* A raw string starts like one. */
static gboolean
is_word(Token token)
{
    return is_word_part(*token.start) && token.start[token.length - 1] != '"';
}

static const char *
skip_quoted(const char *at)
{
    char quote = *at++;
    while (*at != '\0' && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] != '\0' ? 2 : 1;
    return at + (*at == quote);
}

/* `at` is on the quote of R"delimiter(...)delimiter". */
static const char *
skip_raw(const char *at)
{
    g_autofree char *end = g_strdup_printf(")%.*s\"", (int)strcspn(at + 1, "(\n"), at + 1);
    const char *found = strstr(at, end);
    return found != NULL ? found + strlen(end) : at + 1;
}

/* A word, a literal or one mark. The length is 0 at the end. */
static Token
next_token(Token previous)
{
    const char *at = previous.start + previous.length;
    /* After preprocessing, a # can only start a line marker or a pragma. */
    while (g_ascii_isspace(*at) || *at == '#')
        at += *at == '#' ? strcspn(at, "\n") : 1;
    const char *end = at;
    while (is_word_part(*end) || (*end == '\'' && g_ascii_isdigit(*at)))
        end++;
    if (end > at && end[-1] == 'R' && *end == '"')
        end = skip_raw(end);
    else if (end == at && *at != '\0')
        end = *at == '"' || *at == '\'' ? skip_quoted(at) : at + 1;
    return (Token){at, end - at};
}

/* From an opening bracket to the one that closes it. Inside other brackets, < and > compare. */
static Token
skip_group(Token token)
{
    size_t angles = 0, others = 0;
    for (; token.length > 0; token = next_token(token)) {
        if (strchr("([{", *token.start) != NULL)
            others++;
        else if (others > 0)
            others -= strchr(")]}", *token.start) != NULL;
        else if (is(token, "<"))
            angles++;
        else
            angles -= strchr(")]}>", *token.start) != NULL;
        if (angles + others == 0)
            break;
    }
    return token;
}

typedef struct {
    GString *text;
    const char *copied; /* How far the source has been copied. */
} RewrittenSource;

static void
copy_up_to(RewrittenSource *output, const char *end)
{
    g_string_append_len(output->text, output->copied, end - output->copied);
    output->copied = end;
}

/* Drops the tokens from `first` to `last`, but not what lies between them. */
static void
drop(RewrittenSource *output, Token first, Token last)
{
    for (Token token = first; token.length > 0 && token.start <= last.start;
         token = next_token(token)) {
        copy_up_to(output, token.start);
        for (size_t i = 0; i < token.length; i++)
            g_string_append_c(output->text, token.start[i] == '\n' ? '\n' : ' ');
        output->copied += token.length;
    }
}

/* The last word outside all brackets before the next comma or semicolon, which `end` becomes. */
static Token
find_name(Token *end)
{
    Token name = {0}, token = *end;
    for (; token.length > 0 && !is(token, ",") && !is(token, ";"); token = next_token(token)) {
        if (strchr("([{<", *token.start) != NULL)
            token = skip_group(token);
        else if (is_word(token) && !is(next_token(token), "("))
            name = token;
    }
    *end = token;
    return name;
}

/*
 * `__shared__ float a[8], b;` declares types in place of the variables, and then makes each name a
 * reference to one: `typedef float T_a[8], T_b; static auto &a = static_shared<T_a>("a"); ...`.
 * Returns the semicolon.
 */
static Token
rewrite_declaration(RewrittenSource *output, Token token)
{
    g_autoptr(GString) references = g_string_new(NULL);
    gboolean is_dynamic = FALSE;
    while (TRUE) {
        Token end = token, name = find_name(&end);
        for (; token.start < end.start; token = next_token(token)) {
            is_dynamic |= is(token, "extern");
            if (is(token, "alignas") && is(next_token(token), "(")) {
                Token last = skip_group(next_token(token));
                drop(output, token, last);
                token = last;
            } else if (is(token, "extern") || is(token, "static") || is(token, "__shared__")) {
                drop(output, token, token);
                g_string_append(output->text, is(token, "__shared__") ? "typedef" : "");
            } else if (token.start == name.start) {
                copy_up_to(output, token.start);
                g_string_append(output->text, TYPE_PREFIX);
            }
        }
        g_autofree char *text = g_strndup(name.start ?: "", name.length);
        g_string_append_printf(
            references, " static auto &%s = ::tenspect::%s_shared<" TYPE_PREFIX "%s>(\"%s\");",
            text, is_dynamic ? "dynamic" : "static", text, text);
        if (!is(end, ",")) {
            copy_up_to(output, end.start + end.length);
            g_string_append(output->text, references->str);
            return end;
        }
        token = next_token(end);
    }
}

/* Drops `<<<...>>>` and returns its last token. One that is not closed is left to the compiler. */
static Token
drop_configuration(RewrittenSource *output, Token first)
{
    Token token = first;
    for (; token.length > 0 && !is(token, ";"); token = next_token(token)) {
        if (strchr("([{", *token.start) != NULL) {
            token = skip_group(token);
        } else if (g_str_has_prefix(token.start, ">>>")) {
            token.start += 2;
            drop(output, first, token);
            break;
        }
    }
    return token;
}

char *
rewrite_source(const char *source)
{
    RewrittenSource output = {g_string_new(NULL), source};
    Token statement = next_token((Token){source}), previous = {0};
    for (Token token = statement; token.length > 0; previous = token, token = next_token(token)) {
        if (is(token, "__shared__")) {
            token =
                rewrite_declaration(&output, statement.start >= output.copied ? statement : token);
        } else if (g_str_has_prefix(token.start, "<<<") && !is(previous, "operator")) {
            token = drop_configuration(&output, token);
        }
        if (token.length > 0 && strchr(";{}", *token.start) != NULL)
            statement = next_token(token);
    }
    copy_up_to(&output, strchr(output.copied, '\0'));
    return g_string_free(output.text, FALSE);
}
