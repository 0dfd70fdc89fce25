#include "plugins/analysis/html/page.h"

#include "lib/base/embedded.h"

#include <zlib.h>

enum {
    COMPRESSION_LEVEL = 2
};

extern const Embedded page_files[];

/* As data: URLs in an import map, the modules stay modules, and import each other by name. */
static void
append_modules(GString *page)
{
    const char *separator = "";
    g_string_append(page, "<script type=\"importmap\">{\"imports\": {");
    for (const Embedded *file = page_files; file->name != NULL; file++) {
        if (!g_str_has_suffix(file->name, ".js"))
            continue;
        g_autofree char *encoded = g_base64_encode((const guchar *)file->text, strlen(file->text));
        g_string_append_printf(page, "%s\n\"page/%s\": \"data:text/javascript;base64,%s\"",
                               separator, file->name, encoded);
        separator = ",";
    }
    g_string_append(page, "}}</script>");
}

int
page_write(const TspHost *host, Output *output, const GByteArray *payload)
{
    uLongf size = compressBound(payload->len);
    g_autofree Bytef *compressed = g_malloc(size);
    int status = compress2(compressed, &size, payload->data, payload->len, COMPRESSION_LEVEL);
    if (status != Z_OK)
        return host->fail(host, "cannot compress the page's data: %s", zError(status));
    /* All that comes from the run is in here, so no name can be taken for markup. */
    g_autofree char *data = g_base64_encode(compressed, size);

    g_autoptr(GString) assets = g_string_new(NULL);
    g_string_printf(assets, "<style>\n%s%s</style>\n", embedded_text(page_files, "style.css"),
                    embedded_text(page_files, "charts.css"));
    append_modules(assets);
    g_autoptr(GString) page = g_string_new(embedded_text(page_files, "index.html"));
    g_string_replace(page, "<!-- style and modules -->", assets->str, 1);
    g_string_replace(page, "<!-- data -->", data, 1);
    return output_write(output, page->str, page->len) < 0 ? -1 : output_commit(output);
}
