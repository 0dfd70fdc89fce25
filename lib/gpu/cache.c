#include "lib/gpu/cache.h"

#include "lib/gpu/vendor.h"
#include "lib/kernels/includes.h"
#include "lib/kernels/toolchain.h"

#include <glob.h>

static void
digest_text(GChecksum *checksum, const char *text)
{
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* It loads its other parts later, from beside itself or by the loader's path. */
static void
digest_compiler(GChecksum *checksum, const char *library)
{
    toolchain_digest_identity(checksum, library);
    digest_text(checksum, g_getenv("LD_LIBRARY_PATH") ?: "");
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *pattern = g_build_filename(folder, vendor.compiler_parts, NULL);
    glob_t parts = {0};
    glob(pattern, GLOB_BRACE, NULL, &parts);
    for (size_t i = 0; i < parts.gl_pathc; i++)
        toolchain_digest_identity(checksum, parts.gl_pathv[i]);
    globfree(&parts);
}

/* These add options that we do not see. */
static gboolean
has_compiler_variables(void)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name != NULL; name++) {
        if (g_regex_match_simple("^(HIPRTC|NVRTC|AMD_COMGR|CCC)_", *name, G_REGEX_RAW, 0))
            return TRUE;
    }
    return FALSE;
}

static gboolean
digest_includes(GChecksum *checksum, const RtcInputs *compilation)
{
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    g_autoptr(GPtrArray) folders = g_ptr_array_new();
    for (guint i = 0; i < compilation->options->len; i++) {
        char *option = compilation->options->pdata[i];
        if (i < compilation->user_options)
            g_ptr_array_add(own, option);
        else if (g_str_has_prefix(option, "--include-path="))
            g_ptr_array_add(folders, strchr(option, '=') + 1);
    }
    for (const char *const *folder = vendor.include_folders; folder != NULL && *folder != NULL;
         folder++)
        g_ptr_array_add(folders, (char *)*folder);
    g_ptr_array_add(folders, NULL);

    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < compilation->headers->len; i++)
        g_hash_table_insert(given, compilation->header_names->pdata[i],
                            compilation->headers->pdata[i]);
    IncludeSearch search = {own, (const char *const *)folders->pdata, given};
    return includes_digest(compilation->file, &search, checksum);
}

char *
cache_path(const RtcInputs *compilation)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    digest_compiler(checksum, compilation->library);
    digest_text(checksum, compilation->source);
    const GPtrArray *lists[] = {compilation->options, compilation->header_names,
                                compilation->headers};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (guint j = 0; j < lists[i]->len; j++)
            digest_text(checksum, lists[i]->pdata[j]);
    }
    g_autofree char *folder = toolchain_cache_folder(vendor.backend);
    return folder != NULL && !has_compiler_variables() && digest_includes(checksum, compilation)
               ? g_strdup_printf("%s/%.40s", folder, g_checksum_get_string(checksum))
               : NULL;
}
