/* Chooses the tensors that get a picture: those with findings, and the others while there is room.
 */
#pragma once

#include "plugins/analysis/html/entries.h"
#include "plugins/analysis/html/sheet.h"

typedef struct Gallery Gallery;

Gallery *gallery_new(const TspHost *host);
void gallery_free(Gallery *gallery);

/*
 * Draws a tensor, or with a `reference` its error, and sets `*picture` to its number. That may
 * happen later, if `op` gets a finding, or never.
 */
void gallery_offer(Gallery *gallery, const OpEntry *op, const TspTensor *tensor,
                   const TspTensor *reference, guint *picture);
/* Draws what was offered for an op that now has a finding. */
void gallery_flag(Gallery *gallery, const OpEntry *op, const TspFinding *finding);
/* Lets go of a running program's values. */
void gallery_end_op(Gallery *gallery);
/* Forgets all offers, and with them all pointers to entries. */
void gallery_withdraw(Gallery *gallery);

/* Adds its sheets, which stay its own. */
void gallery_list_sheets(const Gallery *gallery, GPtrArray *sheets);
