/*
 * Chooses the tensors that get a picture: those with findings, and the others while there is room.
 */
#pragma once

#include "plugins/analysis/html/entries.h"
#include "plugins/analysis/html/sheet.h"

typedef struct PictureSelection PictureSelection;

PictureSelection *picture_selection_new(const TspHost *host);
void picture_selection_free(PictureSelection *selection);

/*
 * Draws a tensor, or with a `reference` its error, and sets `*picture` to its number. That may
 * happen later, if `op` gets a finding, or never.
 */
void picture_selection_offer(PictureSelection *selection, const OpEntry *op,
                             const TspTensor *tensor, const TspTensor *reference, guint *picture);
/* Draws the tensors that were held back for an op that now has a finding. */
void picture_selection_flag(PictureSelection *selection, const OpEntry *op,
                            const TspFinding *finding);
/* Releases a running program's values, which do not outlast their op. */
void picture_selection_end_op(PictureSelection *selection);
/* Forgets all offers, and with them all pointers to entries. */
void picture_selection_withdraw(PictureSelection *selection);

/* Adds its sheets to the list, and keeps owning them. */
void picture_selection_list_sheets(const PictureSelection *selection, GPtrArray *sheets);
