/* What a replay of one launch needs besides its op and its inputs. See
 * lib/kernels/sources.h. */
#pragma once

#include "core/program/harness.h"

typedef struct Recipes Recipes;

Recipes *recipes_new(const Harness *harness);
void recipes_free(Recipes *recipes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipes, recipes_free)

/* Does nothing unless a stage has asked for TSP_WANT_RECIPES. */
gboolean recipes_emit(Recipes *recipes, const ProgramLaunch *launch, const TspOp *op,
                      GError **error);
