/* Runs a command as a child, and passes signals on to it. */
#pragma once

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

/* Returns its status as a shell gives it. */
int child_run(char **arguments);
