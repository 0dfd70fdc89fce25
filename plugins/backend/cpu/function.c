#include "plugins/backend/cpu/function.h"

#include "plugins/backend/cpu/buffer.h"

#include <dlfcn.h>
#include <fenv.h>
#include <ffi.h>

struct Function {
    void *library;
    void (*address)(void);
    Prototype *prototype;
    fenv_t mode;
    ffi_cif call;
    ffi_type *types[];
};

static ffi_type *
scalar_type(TspDtype dtype)
{
    switch (dtype) {
    case TSP_I8:
        return &ffi_type_sint8;
    case TSP_I16:
        return &ffi_type_sint16;
    case TSP_I32:
        return &ffi_type_sint32;
    case TSP_I64:
        return &ffi_type_sint64;
    case TSP_U16:
        return &ffi_type_uint16;
    case TSP_U32:
        return &ffi_type_uint32;
    case TSP_U64:
        return &ffi_type_uint64;
    case TSP_F16: /* libffi has no such type, but it travels in the low half of a float's register.
                   */
    case TSP_BF16:
    case TSP_F32:
        return &ffi_type_float;
    case TSP_F64:
        return &ffi_type_double;
    case TSP_C64:
        return &ffi_type_complex_float;
    case TSP_C128:
        return &ffi_type_complex_double;
    default:
        return &ffi_type_uint8;
    }
}

/* A scalar goes as the parameter's type, which may be an integer that holds an f16's bits. */
static gboolean
describe_call(Function *function, const TspLaunch *launch)
{
    const GArray *parameters = function->prototype->parameters;
    guint count = 0;
    for (size_t i = 0; i < launch->arg_count; i++) {
        const TspArg *arg = launch->args[i];
        if (arg->kind == TSP_ARG_LOCAL)
            continue;
        TspDtype dtype =
            count < parameters->len &&
                    g_array_index(parameters, TspParameter, count).kind == TSP_PARAMETER_SCALAR
                ? g_array_index(parameters, TspParameter, count).dtype
                : arg->dtype;
        function->types[count++] =
            arg->kind == TSP_ARG_SCALAR ? scalar_type(dtype) : &ffi_type_pointer;
    }
    return ffi_prep_cif(&function->call, FFI_DEFAULT_ABI, count, &ffi_type_void, function->types) ==
           FFI_OK;
}

/* dlsym also searches what the library depends on, where "tanh" would find libm's. */
static void *
find_function(void *library, const char *path, const char *name)
{
    void *function = dlsym(library, name);
    Dl_info info;
    return function != NULL && dladdr(function, &info) && g_str_equal(info.dli_fname, path)
               ? function
               : NULL;
}

/*
 * A library built with -ffast-math turns on flush-to-zero as it loads. That mode is kept for its
 * own functions alone. Libraries stay loaded, so one table serves the process.
 */
static void *
open_library(const char *path, fenv_t *mode)
{
    static GHashTable *modes;
    if (modes == NULL)
        modes = g_hash_table_new(NULL, NULL);
    fenv_t usual;
    fegetenv(&usual);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    fegetenv(mode);
    fesetenv(&usual);

    const fenv_t *first = g_hash_table_lookup(modes, library);
    if (first != NULL)
        *mode = *first;
    else
        g_hash_table_insert(modes, library, g_memdup2(mode, sizeof *mode));
    return library;
}

Function *
function_load(const TspHost *host, const char *library, const TspLaunch *launch)
{
    Function *function = g_malloc0(sizeof *function + launch->arg_count * sizeof(ffi_type *));
    const Prototype *prototype = function->prototype = prototype_read(library, launch->entry);
    void *handle = function->library = open_library(library, &function->mode);
    if (handle != NULL)
        function->address = FFI_FN(find_function(handle, library, launch->entry));

    if (handle == NULL)
        host->fail(host, "%s", dlerror());
    else if (function->address == NULL)
        host->fail(host, "%s has no function '%s', or it is static%s%s", launch->file,
                   launch->entry, prototype->functions->len > 0 ? "; it has " : "",
                   prototype->functions->str);
    else if (prototype->returns_struct)
        host->fail(host, "%s returns a struct, which a kernel cannot", launch->entry);
    else if (!describe_call(function, launch))
        host->fail(host, "libffi cannot call %s with these arguments", launch->entry);
    else
        return function;
    function_free(function);
    return NULL;
}

void
function_free(Function *function)
{
    prototype_free(function->prototype);
    g_free(function);
}

const Prototype *
function_prototype(const Function *function)
{
    return function->prototype;
}

void *
function_library(const Function *function)
{
    return function->library;
}

void
function_call(Function *function, const TspArg *const *args, size_t count)
{
    g_autofree void **values = buffer_list_arguments(args, count);
    fenv_t usual;
    fegetenv(&usual);
    fesetenv(&function->mode);
    ffi_call(&function->call, function->address, NULL, values);
    fesetenv(&usual);
}
