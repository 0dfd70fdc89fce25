/* The gaps for a process or a recorded command that did not end well. Both return 0 or -1. */
#pragma once

#include "plugins/source/run/player.h"

/* After the player's last record. */
int ending_report_process(Player *player);
/* Only for a run whose processes all ended well. Otherwise their gaps explain the failure. */
int ending_report_command(const TspHost *host, Files *files, const char *run);
