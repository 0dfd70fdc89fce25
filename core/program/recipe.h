/* What a replay of one launch needs besides its op and its inputs. See
 * lib/kernels/sources.h. */
#pragma once

#include "core/program/rig.h"

typedef struct Recipes Recipes;

Recipes *recipes_new(const Rig *rig);
void recipes_free(Recipes *recipes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipes, recipes_free)

/* Does nothing unless a stage has asked for TSP_WANT_RECIPES. */
gboolean recipes_emit(Recipes *recipes, const ProgramLaunch *launch, const TspOp *op,
                      GError **error);
