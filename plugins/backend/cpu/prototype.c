#include "plugins/backend/cpu/prototype.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

/* FALSE for void. */
static gboolean
type_of(Dwarf_Die *entry, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) != NULL;
}

/* Strips typedefs, qualifiers and array bounds. FALSE for void. */
static gboolean
resolve(Dwarf_Die *entry, Dwarf_Die *type, gboolean *is_const, const char **name)
{
    *type = *entry;
    while (type_of(type, type)) {
        int tag = dwarf_tag(type);
        *is_const |= tag == DW_TAG_const_type;
        *name = *name != NULL ? *name : dwarf_diename(type);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type &&
            tag != DW_TAG_enumeration_type &&
            (tag != DW_TAG_array_type || dwarf_hasattr(type, DW_AT_GNU_vector)))
            return TRUE;
    }
    return FALSE;
}

static TspDtype
dtype_of(Dwarf_Die *type)
{
    static const struct {
        Dwarf_Word encoding;
        TspDtype by_size[5]; /* 1, 2, 4, 8 and 16 bytes */
    } table[] = {
        {DW_ATE_boolean, {TSP_BOOL}},
        {DW_ATE_signed_char, {TSP_I8}},
        {DW_ATE_unsigned_char, {TSP_U8}},
        {DW_ATE_signed, {TSP_I8, TSP_I16, TSP_I32, TSP_I64}},
        {DW_ATE_unsigned, {TSP_U8, TSP_U16, TSP_U32, TSP_U64}},
        {DW_ATE_float, {0, TSP_F16, TSP_F32, TSP_F64}},
        {DW_ATE_complex_float, {0, 0, 0, TSP_C64, TSP_C128}},
    };
    Dwarf_Attribute attribute;
    Dwarf_Word encoding = 0;
    int size = dwarf_bytesize(type);
    if (dwarf_formudata(dwarf_attr(type, DW_AT_encoding, &attribute), &encoding) != 0 || size < 1 ||
        size > 16)
        return TSP_OPAQUE;
    if (g_strcmp0(dwarf_diename(type), "__bf16") == 0)
        return TSP_BF16;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (table[i].encoding == encoding)
            return table[i].by_size[__builtin_ctz(size)];
    }
    return TSP_OPAQUE;
}

static TspParameter
read_parameter(Dwarf_Die *entry, GStringChunk *names)
{
    TspParameter parameter = {.kind = TSP_PARAMETER_UNSUPPORTED};
    Dwarf_Die type, target;
    gboolean ignored = FALSE, is_const = FALSE;
    const char *type_name = NULL, *target_name = NULL;
    g_autofree char *text = NULL;

    if (resolve(entry, &type, &ignored, &type_name) && dwarf_tag(&type) == DW_TAG_pointer_type) {
        parameter.kind = TSP_PARAMETER_POINTER;
        if (resolve(&type, &target, &is_const, &target_name))
            parameter.dtype = dtype_of(&target);
        parameter.read_only = is_const;
        text = g_strdup_printf("%s%s*", is_const ? "const " : "", target_name ?: "void");
    } else if ((parameter.dtype = dtype_of(&type)) != TSP_OPAQUE) {
        parameter.kind = TSP_PARAMETER_SCALAR;
    }
    parameter.type_name = g_string_chunk_insert(names, type_name ?: text ?: "");
    parameter.name = g_string_chunk_insert(names, dwarf_diename(entry) ?: "");
    return parameter;
}

static void
read_function(Dwarf_Die *function, Prototype *prototype)
{
    Dwarf_Die child, type;
    gboolean ignored = FALSE;
    const char *name = NULL;
    prototype->found = TRUE;
    prototype->returns_struct =
        resolve(function, &type, &ignored, &name) &&
        (dwarf_tag(&type) == DW_TAG_structure_type || dwarf_tag(&type) == DW_TAG_union_type);

    for (int end = dwarf_child(function, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter) {
            TspParameter parameter = read_parameter(&child, prototype->names);
            g_array_append_val(prototype->parameters, parameter);
        }
    }
}

static void
search_unit(Dwarf_Die *unit, const char *wanted, Prototype *prototype)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(unit, &entry); end == 0; end = dwarf_siblingof(&entry, &entry)) {
        /* An inlined or cloned copy has no name of its own, and may lack parameters. */
        if (dwarf_tag(&entry) != DW_TAG_subprogram || !dwarf_hasattr(&entry, DW_AT_name) ||
            !dwarf_hasattr(&entry, DW_AT_external) || dwarf_hasattr(&entry, DW_AT_declaration))
            continue;
        const char *name = dwarf_diename(&entry);
        g_string_append_printf(prototype->functions, "%s%s",
                               prototype->functions->len > 0 ? ", " : "", name);
        if (!prototype->found && g_strcmp0(name, wanted) == 0)
            read_function(&entry, prototype);
    }
}

Prototype *
prototype_read(const char *library, const char *function)
{
    Prototype *prototype = g_new(Prototype, 1);
    *prototype = (Prototype){.parameters = g_array_new(FALSE, FALSE, sizeof(TspParameter)),
                             .functions = g_string_new(NULL),
                             .names = g_string_chunk_new(256)};
    int descriptor = open(library, O_RDONLY | O_CLOEXEC);
    Dwarf *debug_info = descriptor >= 0 ? dwarf_begin(descriptor, DWARF_C_READ) : NULL;

    Dwarf_CU *position = NULL;
    Dwarf_Die unit;
    while (debug_info != NULL &&
           dwarf_get_units(debug_info, position, &position, NULL, NULL, &unit, NULL) == 0)
        search_unit(&unit, function, prototype);

    dwarf_end(debug_info);
    if (descriptor >= 0)
        close(descriptor);
    return prototype;
}

void
prototype_free(Prototype *prototype)
{
    g_array_unref(prototype->parameters);
    g_string_free(prototype->functions, TRUE);
    g_string_chunk_free(prototype->names);
    g_free(prototype);
}
