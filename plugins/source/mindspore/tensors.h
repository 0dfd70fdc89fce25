/* Turns the files of one op into events. Values stay in the files. */
#pragma once

#include "plugins/source/mindspore/iteration.h"

/*
 * Begins `op`, emits the call's tensors and ends it. With `rename`, a raw file may give the op its
 * whole name. Damage is reported. Returns 0 or -1.
 */
int tensors_emit(const TspHost *host, const DumpFolder *folder, const DumpCall *call, TspOp op,
                 gboolean rename);
