/* Runs hiprtc or NVRTC in a child process, since a wrong architecture kills hiprtc. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef struct Compiler Compiler;

/* Forks, so it must come before the runtime has started any thread. NULL after fail(). */
Compiler *compiler_start(const TspHost *host);
void compiler_stop(Compiler *compiler);

/* The code object, and in `symbol` the entry's name there. NULL after fail(). */
GBytes *compiler_run(const TspHost *host, Compiler *compiler, const TspLaunch *launch,
                     const char *architecture, char **symbol);
