/* A function in a compiled library, called with a launch's arguments. */
#pragma once

#include "plugins/backend/cpu/prototype.h"

typedef struct Function Function;

/* NULL after fail(). */
Function *function_load(const TspHost *host, const char *library, const TspLaunch *launch);
void function_free(Function *function);

const Prototype *function_prototype(const Function *function);
/* From dlopen(). */
void *function_library(const Function *function);
/* `args` are laid out like the launch's. */
void function_call(Function *function, const TspArg *const *args, size_t count);
