#include "lib/opencl/types.h"

#include "lib/numerics/dtype.h"

static const char *const widths[] = {"", "2", "3", "4", "8", "16"};

/* A type's number is 1 + dtype * WIDTHS + width. OpenCL has none of the dtypes after f64. */
enum {
    WIDTHS = G_N_ELEMENTS(widths),
    TYPES = (TSP_F64 + 1) * WIDTHS
};

gboolean
types_is_builtin(const char *name, size_t *number)
{
    for (size_t type = 0; type < TYPES; type++) {
        const char *element = dtype_spelling(type / WIDTHS, SPELLING_OPENCL);
        *number = type + 1;
        if (element != NULL && g_str_has_prefix(name, element) &&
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
    return (ElementType){number / WIDTHS, MAX(width, 1)};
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
        TspDtype dtype = type / WIDTHS;
        const char *element = dtype_spelling(dtype, SPELLING_OPENCL);
        if (element == NULL)
            continue;
        /* A lone half always exists, as a type to load and store. */
        gboolean is_optional = dtype == TSP_F64 || (dtype == TSP_F16 && type % WIDTHS != 0);
        if (is_optional)
            g_string_append_printf(source, "#ifdef cl_khr_fp%u\n", 8 * dtype_info(dtype)->size);
        g_string_append_printf(source, "+ %zu * __builtin_types_compatible_p(%s, %s%s)\n%s",
                               type + 1, name, element, widths[type % WIDTHS],
                               is_optional ? "#endif\n" : "");
    }
    g_string_append_printf(source, ", 1, 1))) void %s(void) {}\n", kernel);
}
