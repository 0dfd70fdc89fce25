#include "plugins/analysis/html/kernels.h"

#include "lib/kernels/sources.h"
#include "plugins/analysis/html/redact.h"

enum {
    MOST_BYTES = 32 << 20,
    MOST_LINES = 200,
    LONGEST_LINE = 200
};

struct KernelSources {
    GHashTable *sources; /* By file name. NULL for a name that different files have. */
    size_t bytes;
};

KernelSources *
kernels_new(void)
{
    KernelSources kernels = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return g_memdup2(&kernels, sizeof kernels);
}

void
kernels_free(KernelSources *kernels)
{
    g_hash_table_unref(kernels->sources);
    g_free(kernels);
}

void
kernels_add(KernelSources *kernels, const TspArtifact *artifact)
{
    static const char *const kinds[] = {"source", ARTIFACT_KERNEL, NULL};
    if (artifact->name == NULL || !g_strv_contains(kinds, artifact->kind ?: ""))
        return;
    gboolean fits = artifact->size > 0 && artifact->size <= MOST_BYTES - kernels->bytes;
    g_autofree char *text = fits ? g_utf8_make_valid(artifact->data, (gssize)artifact->size) : NULL;
    void *known = NULL;
    if (!g_hash_table_lookup_extended(kernels->sources, artifact->name, NULL, &known)) {
        kernels->bytes += fits ? artifact->size : 0;
        g_hash_table_insert(kernels->sources, g_strdup(artifact->name), g_steal_pointer(&text));
    } else if (g_strcmp0(known, text) != 0) {
        g_hash_table_insert(kernels->sources, g_strdup(artifact->name), NULL);
    }
}

/* Where the name stands in its definition, in C or in Python, and where the body opens. */
static gboolean
find_definition(const char *text, const char *entry, int *name, int *body)
{
    g_autofree char *escaped = g_regex_escape_string(entry, (int)strcspn(entry, "<"));
    g_autofree char *pattern = g_strdup_printf(
        "(?<!\\w)%s\\s*(\\((?:[^()]++|(?1))*\\))\\s*\\{|^def %s(?1)", escaped, escaped);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return regex != NULL && g_regex_match(regex, text, 0, &match) &&
           g_match_info_fetch_pos(match, 0, name, body);
}

static const char *
line_start(const char *text, const char *at)
{
    while (at > text && at[-1] != '\n')
        at--;
    return at;
}

char *
kernels_quote(const KernelSources *kernels, const TspLaunch *launch, gboolean is_verbatim,
              int64_t *first)
{
    if (launch == NULL || launch->file == NULL || launch->entry == NULL)
        return NULL;
    /* A recorded launch names its artifact; a backend names that after the file. */
    g_autofree char *file = g_path_get_basename(launch->file);
    const char *text = g_hash_table_lookup(kernels->sources, launch->file)
                           ?: g_hash_table_lookup(kernels->sources, file);
    g_autofree char *redacted = text != NULL && !is_verbatim ? redact_source(text, file) : NULL;
    text = redacted ?: text;
    int name = 0, body = 0;
    if (text == NULL || !find_definition(text, launch->entry, &name, &body))
        return NULL;

    const char *at = line_start(text, text + name);
    /* The result's type may have a line of its own. */
    if (at > text && at == text + name && g_ascii_isgraph(*line_start(text, at - 1)))
        at = line_start(text, at - 1);
    *first = 1;
    for (const char *before = text; before < at; before++)
        *first += *before == '\n';

    GString *lines = g_string_new(NULL);
    for (int count = 0; *at != '\0'; count++) {
        gboolean is_outside = at >= text + body && g_ascii_isgraph(*at) && *at != '#';
        if (is_outside && *at != '}')
            break;
        if (count == MOST_LINES) {
            g_string_append(lines, "…");
            break;
        }
        g_string_append_printf(lines, "%.*s\n", (int)MIN(strcspn(at, "\r\n"), LONGEST_LINE), at);
        if (is_outside)
            break;
        at += strcspn(at, "\n");
        at += *at == '\n';
    }
    return g_strchomp(g_string_free(lines, FALSE));
}
