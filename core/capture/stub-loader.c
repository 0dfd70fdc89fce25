/* Finds the core for a program that holds only the stub. */
#include "core/capture/entries.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#pragma weak tsp_capture_entries

const CaptureEntries *
tenspect_stub_connect(void)
{
    /* A program that is linked with the library too may call tsp_capture_start() at any time. */
    if (tsp_capture_entries != NULL)
        return tsp_capture_entries(sizeof(CaptureEntries));
    /* A set-user-ID program must not load or write what its caller names. */
    if (!capture_is_asked_for(secure_getenv("TENSPECT_RUN")))
        return NULL;
    const char *const places[] = {secure_getenv("TENSPECT_LIBRARY"), CAPTURE_LIBRARY,
                                  LIBDIR "/" CAPTURE_LIBRARY};
    void *library = NULL;
    for (size_t i = 0; library == NULL && i < sizeof places / sizeof *places; i++) {
        if (places[i] != NULL && *places[i] != '\0')
            library = dlopen(places[i], RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    }
    __typeof__(&tsp_capture_entries) get =
        library != NULL ? dlsym(library, "tsp_capture_entries") : NULL;
    const CaptureEntries *entries = get != NULL ? get(sizeof *entries) : NULL;
    if (entries == NULL)
        fprintf(stderr,
                "tenspect: warning: nothing is captured: %s; use `tenspect record`, or set "
                "TENSPECT_LIBRARY\n",
                get != NULL ? "the installed Tenspect is older than this program" : dlerror());
    return entries;
}
