#include "lib/opencl/types.h"

static const struct {
    const char *name;
    TspDtype dtype;
    const char *extension; /* That it needs. */
} elements[] = {
    {"char", TSP_I8},
    {"uchar", TSP_U8},
    {"short", TSP_I16},
    {"ushort", TSP_U16},
    {"int", TSP_I32},
    {"uint", TSP_U32},
    {"long", TSP_I64},
    {"ulong", TSP_U64},
    {"float", TSP_F32},
    {"half", TSP_F16, "cl_khr_fp16"},
    {"double", TSP_F64, "cl_khr_fp64"},
};
static const char *const widths[] = {"", "2", "3", "4", "8", "16"};

/* A type's number is 1 + element * WIDTHS + width. */
enum {
    WIDTHS = G_N_ELEMENTS(widths),
    TYPES = G_N_ELEMENTS(elements) * WIDTHS
};

gboolean
types_is_builtin(const char *name, size_t *number)
{
    for (size_t type = 0; type < TYPES; type++) {
        const char *element = elements[type / WIDTHS].name;
        *number = type + 1;
        if (g_str_has_prefix(name, element) &&
            g_str_equal(name + strlen(element), widths[type % WIDTHS]))
            return TRUE;
    }
    *number = 0;
    return *name == '\0' || g_str_equal(name, "void") || g_str_has_prefix(name, "struct ");
}

ElementType
types_element(size_t number)
{
    if (number == 0 || number-- > TYPES)
        return (ElementType){TSP_OPAQUE};
    int width = (int)g_ascii_strtoll(widths[number % WIDTHS], NULL, 10);
    return (ElementType){elements[number / WIDTHS].dtype, MAX(width, 1)};
}

gboolean
types_is_handle(const char *name)
{
    return g_pattern_match_simple("image?d*_t", name) || g_str_equal(name, "sampler_t") ||
           g_str_equal(name, "queue_t");
}

void
types_append_probe(GString *source, const char *kernel, const char *name)
{
    g_string_append(source, "\n\n__kernel __attribute__((reqd_work_group_size(1\n");
    for (size_t type = 0; type < TYPES; type++) {
        const char *extension = elements[type / WIDTHS].extension;
        /* A lone half always exists, as a type to load and store. */
        gboolean is_optional =
            extension != NULL && (elements[type / WIDTHS].dtype != TSP_F16 || type % WIDTHS != 0);
        if (is_optional)
            g_string_append_printf(source, "#ifdef %s\n", extension);
        g_string_append_printf(source, "+ %zu * __builtin_types_compatible_p(%s, %s%s)\n%s",
                               type + 1, name, elements[type / WIDTHS].name, widths[type % WIDTHS],
                               is_optional ? "#endif\n" : "");
    }
    g_string_append_printf(source, ", 1, 1))) void %s(void) {}\n", kernel);
}
