/* Turns records into the structs of events. What these point to lasts as long as the record. */
#pragma once

#include "lib/run/record.h"

#include <tenspect/host.h>

TspOp decode_op(Record *record);
void decode_times(const Record *record, TspOp *op);
/* Without its op and its values. FALSE if it makes no sense. */
gboolean decode_tensor(const TspHost *host, Record *record, TspTensor *tensor, uint64_t *size);
TspMemory decode_memory(Record *record);
/* Without its op. `id` and `cause` are those that it had when it was made. */
TspFinding decode_finding(Record *record);
