/*
 * A hidden file or folder that holds an output until it is complete. Its name derives from the
 * output's, and its creator keeps it locked, so the next attempt removes what a killed one left.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <sys/types.h>

#define TEMPORARY_PREFIX ".tenspect-"

typedef struct {
    char *stem; /* NULL before it is made. */
    char *path; /* NULL while it has no name. */
    int descriptor;
} Temporary;

/* Each returns 0 or an errno value. `purpose` is the output's name. */
int temporary_make_folder(Temporary *temporary, const char *parent, const char *purpose,
                          mode_t mode);
/* Where the file system allows, the file has no name, and so vanishes with the process. */
int temporary_make_file(Temporary *temporary, const char *parent, const char *purpose);
/* Puts a file in the place of `path`. */
int temporary_rename(Temporary *temporary, const char *path);

/* Removes it, unless it was renamed. */
void temporary_clear(Temporary *temporary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Temporary, temporary_clear)

/* Removes all of this process's, whichever plugin made them. Safe in a signal handler. */
void temporary_remove_all(void);

/* Blocks signals until the end of the scope: `g_auto(HeldSignals) held = signals_hold();` */
typedef sigset_t HeldSignals;
HeldSignals signals_hold(void);
void signals_release(HeldSignals *held);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HeldSignals, signals_release)
