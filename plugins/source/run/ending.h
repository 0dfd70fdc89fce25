/* The gaps for a process or a recorded command that did not end well. Both return 0 or -1. */
#pragma once

#include "plugins/source/run/player.h"

/* After the player's last record. */
int ending_report_process(Player *player);
/* For a run in which every process ended well; else the command's failure is no news. */
int ending_report_command(const TspHost *host, Files *files, const char *run);
