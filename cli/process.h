/* What the command does as a process. The core does none of this: it may run in another program. */
#pragma once

/* Stands in for closed standard streams, and has signals remove temporary files. */
void process_prepare(void);
/* Ends the command, with a message, where standard output has failed. */
void process_check_output(void);
/* Where `path` is standard output itself, what is printed from now on goes to standard error. */
void process_make_way_for(const char *path);
