#include "lib/gpu/image.h"

#include "lib/gpu/vendor.h"

#include <gelf.h>

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define AMD_TRIPLE "amdgcn-amd-amdhsa-"

enum {
    NOTE_AMDGPU_METADATA = 32
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

void
image_free(Image *image)
{
    g_bytes_unref(image->code);
    g_free(image->symbol);
    g_free(image->metadata.target);
    signature_free(image->signature);
    g_free(image);
}

static gboolean
starts_with(GBytes *bytes, const char *magic)
{
    return g_bytes_get_size(bytes) >= strlen(magic) &&
           memcmp(g_bytes_get_data(bytes, NULL), magic, strlen(magic)) == 0;
}

static Elf *
open_elf(GBytes *code)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)g_bytes_get_data(code, NULL), g_bytes_get_size(code));
}

static void
read_probe(Elf *elf, const GElf_Sym *symbol, Signature *signature)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_getscn(elf, symbol->st_shndx);
    const Elf_Data *data =
        gelf_getshdr(section, &header) != NULL ? elf_rawdata(section, NULL) : NULL;
    uint64_t offset = data != NULL ? symbol->st_value - header.sh_addr : 0;
    if (data != NULL && data->d_buf != NULL && offset < data->d_size && !signature->is_known)
        signature_read_probe(signature, (const char *)data->d_buf + offset, data->d_size - offset);
}

/* Both are optional: `functions` gets the exported ones' names, and `signature` the probe. */
static void
read_symbols(Elf *elf, GPtrArray *functions, Signature *signature)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        if (gelf_getshdr(section, &header) == NULL ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol) != NULL; i++) {
            char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name == NULL || symbol.st_shndx == SHN_UNDEF)
                continue;
            if (signature != NULL && g_str_equal(name, SIGNATURE_SYMBOL))
                read_probe(elf, &symbol, signature);
            if (functions != NULL && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
                !g_ptr_array_find_with_equal_func(functions, name, g_str_equal, NULL))
                g_ptr_array_add(functions, name);
        }
    }
}

static void
read_notes(Elf *elf, Image *image)
{
    GElf_Shdr header;
    GElf_Nhdr note;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        Elf_Data *data = gelf_getshdr(section, &header) != NULL && header.sh_type == SHT_NOTE
                             ? elf_getdata(section, NULL)
                             : NULL;
        size_t at = 0, owner = 0, contents = 0;
        while (data != NULL && (at = gelf_getnote(data, at, &note, &owner, &contents)) != 0) {
            if (note.n_type == NOTE_AMDGPU_METADATA && note.n_namesz == sizeof "AMDGPU")
                metadata_read((const char *)data->d_buf + contents, note.n_descsz, image->symbol,
                              image->signature, &image->metadata);
        }
    }
}

static void
describe_kernel(Elf *elf, Image *image, gboolean trusts_probe)
{
    if (trusts_probe)
        read_symbols(elf, NULL, image->signature);
    read_notes(elf, image);
}

Image *
image_from_compiler(GBytes *code, char *symbol)
{
    Image *image = g_memdup2(&(Image){code, symbol, signature_new()}, sizeof(Image));
    g_autoptr(Elf) elf = open_elf(code);
    describe_kernel(elf, image, TRUE);
    return image;
}

/* Features aside: "gfx90a:xnack-" is for "gfx90a". */
static gboolean
is_for(const char *target, const char *architecture)
{
    size_t length = strcspn(target, ":");
    return length == strcspn(architecture, ":") && strncmp(target, architecture, length) == 0;
}

/* What `hipcc --genco` writes: a count, and then each part's offset, size and name. */
static GBytes *
unbundle(const TspHost *host, const char *file, GBytes *bundle, const char *architecture)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(bundle, &size);
    g_autoptr(GString) targets = g_string_new(NULL);
    uint64_t count = 0, at = strlen(BUNDLE_MAGIC) + sizeof count;
    if (at <= size)
        memcpy(&count, data + at - sizeof count, sizeof count);
    for (uint64_t i = 0; i < count; i++) {
        struct {
            uint64_t offset, size, name_size;
        } part;
        if (size - at < sizeof part)
            break;
        memcpy(&part, data + at, sizeof part);
        at += sizeof part;
        if (part.name_size > size - at || part.offset > size || part.size > size - part.offset)
            break;
        g_autofree char *name = g_strndup(data + at, part.name_size);
        at += part.name_size;
        const char *target = strstr(name, AMD_TRIPLE);
        if (target == NULL)
            continue;
        target += strlen(AMD_TRIPLE) + strspn(target + strlen(AMD_TRIPLE), "-");
        if (is_for(target, architecture) || strstr(target, "generic") != NULL)
            return g_bytes_new_from_bytes(bundle, part.offset, part.size);
        g_string_append_printf(targets, "%s%s", targets->len > 0 ? ", " : "", target);
    }
    if (targets->len > 0)
        host->fail(host, "%s has code for %s, and none for %s", file, targets->str, architecture);
    else
        host->fail(host, "%s is damaged, or has no code for an AMD GPU", file);
    return NULL;
}

/* The entry itself, or else the one C++ function of that name. */
static char *
choose_symbol(const TspHost *host, const TspLaunch *launch, Elf *elf)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GPtrArray) mangled = g_ptr_array_new();
    g_autofree char *start = g_strdup_printf("_Z%zu%s", strlen(launch->entry), launch->entry);
    read_symbols(elf, functions, NULL);
    for (guint i = 0; i < functions->len; i++) {
        if (g_str_equal(functions->pdata[i], launch->entry))
            return g_strdup(launch->entry);
        if (g_str_has_prefix(functions->pdata[i], start))
            g_ptr_array_add(mangled, functions->pdata[i]);
    }
    if (mangled->len == 1)
        return g_strdup(mangled->pdata[0]);

    GPtrArray *choices = mangled->len > 1 ? mangled : functions;
    g_ptr_array_add(choices, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)choices->pdata);
    if (*list == '\0')
        host->fail(host, "%s is damaged, or has no kernels", launch->file);
    else
        host->fail(host, "%s has no kernel '%s'; it has %s", launch->file, launch->entry, list);
    return NULL;
}

static gboolean
read_elf(const TspHost *host, const TspLaunch *launch, GBytes *code, const char *architecture,
         Image *image)
{
    g_autoptr(Elf) elf = open_elf(code);
    GElf_Ehdr header;
    int foreign = g_str_equal(vendor.backend, "hip") ? EM_CUDA : EM_AMDGPU;
    if (gelf_getehdr(elf, &header) != NULL && header.e_machine == foreign)
        return host->fail(host, "%s is for another vendor's GPU", launch->file) == 0;
    if ((image->symbol = choose_symbol(host, launch, elf)) == NULL)
        return FALSE;
    /* A probe in it may be that of another of its kernels. */
    describe_kernel(elf, image, FALSE);
    return image->metadata.target == NULL || is_for(image->metadata.target, architecture) ||
           strstr(image->metadata.target, "generic") != NULL ||
           host->fail(host, "%s has code for %s, and none for %s", launch->file,
                      image->metadata.target, architecture) == 0;
}

Image *
image_from_file(const TspHost *host, const TspLaunch *launch, const char *architecture)
{
    char *data = NULL;
    gsize size = 0;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(launch->file, &data, &size, &error)) {
        host->fail(host, "%s", error->message);
        return NULL;
    }
    /* The NUL after it stays, which PTX needs. */
    g_autoptr(Image) image = g_memdup2(
        &(Image){g_bytes_new_take(data, size), .signature = signature_new()}, sizeof(Image));
    g_autoptr(GBytes) part = starts_with(image->code, BUNDLE_MAGIC)
                                 ? unbundle(host, launch->file, image->code, architecture)
                                 : g_bytes_ref(image->code);
    if (part == NULL)
        return NULL;
    if (starts_with(part, ELFMAG))
        return read_elf(host, launch, part, architecture, image) ? g_steal_pointer(&image) : NULL;

    /* A compressed bundle, a fat binary or PTX: only the runtime can look inside. */
    if (starts_with(part, "CCOB") || starts_with(part, "\x50\xed\x55\xba") ||
        g_str_has_suffix(launch->file, ".ptx")) {
        image->symbol = g_strdup(launch->entry);
        return g_steal_pointer(&image);
    }
    host->fail(host,
               "%s is neither .hip or .cu source nor compiled code; give each backend its own, as "
               "in kernel: {%s: a.hip, cpu: a.c}",
               launch->file, vendor.backend);
    return NULL;
}
