/* What a rank's execution_order folder says: scopes, the order of ops, and which iterations ran. */
#pragma once

#include "plugins/source/mindspore/entry.h"
#include "plugins/source/mindspore/layout.h"

#include <tenspect/host.h>

typedef struct Orders Orders;

/* Each file is read when it is first needed. One that cannot be read gives a notice. */
Orders *orders_new(const TspHost *host);
void orders_free(Orders *orders);

/* Sets the entry's name and position. */
void orders_place(Orders *orders, const DumpFolder *folder, DumpEntry *entry);

gboolean orders_has_history(Orders *orders, const DumpFolder *folder);
/* The iteration in which the folder's graph ran before `step`, or -1. */
int64_t orders_previous(Orders *orders, const DumpFolder *folder, int64_t step);
