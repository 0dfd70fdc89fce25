#include "core/flow/op.h"

#include "core/value.h"

static TspLaunch *
launch_copy(const TspLaunch *original)
{
    TspLaunch *launch = g_memdup2(original, sizeof *original);
    launch->backend = g_strdup(original->backend);
    launch->file = g_strdup(original->file);
    launch->entry = g_strdup(original->entry);
    launch->options = g_strdup(original->options);
    launch->settings = value_copy(&original->settings);
    TspArg **args = g_new(TspArg *, original->arg_count);
    for (size_t i = 0; i < original->arg_count; i++) {
        args[i] = g_memdup2(original->args[i], sizeof(TspArg));
        args[i]->tensor = g_strdup(args[i]->tensor);
    }
    launch->args = (const TspArg *const *)args;
    return launch;
}

static void
launch_free(TspLaunch *launch)
{
    for (size_t i = 0; i < launch->arg_count; i++) {
        g_free((void *)launch->args[i]->tensor);
        g_free((void *)launch->args[i]);
    }
    g_free((void *)launch->args);
    g_free((void *)launch->backend);
    g_free((void *)launch->file);
    g_free((void *)launch->entry);
    g_free((void *)launch->options);
    value_clear(&launch->settings);
    g_free(launch);
}

Op *
op_new(const TspOp *original)
{
    Op *op = g_rc_box_new0(Op);
    op->public = *original;
    op->public.name = g_strdup(original->name);
    op->public.type = g_strdup(original->type);
    op->public.file = g_strdup(original->file);
    op->public.stack = g_strdup(original->stack);
    op->public.group = g_strdup(original->group);
    op->public.attributes = value_copy(&original->attributes);
    op->public.launch = original->launch != NULL ? launch_copy(original->launch) : NULL;
    return op;
}

void
op_annotate(TspOp *op, const TspValue *attribute)
{
    if (attribute->key == NULL)
        return;
    op->flags |= TSP_OP_ANNOTATED;
    if (op->attributes.type != TSP_VALUE_MAP) {
        value_clear(&op->attributes);
        op->attributes.type = TSP_VALUE_MAP;
    }
    TspValue *old = (TspValue *)tsp_value_get(&op->attributes, attribute->key);
    TspValue copy = value_copy(attribute);
    if (old->key == NULL) {
        value_adopt(&op->attributes, attribute->key, copy);
        return;
    }
    value_clear(old);
    *old = copy;
}

const TspOp *
op_ref(const TspOp *op)
{
    return op != NULL ? g_rc_box_acquire((void *)op) : NULL;
}

static void
op_clear(void *data)
{
    TspOp *op = data;
    g_free((void *)op->name);
    g_free((void *)op->type);
    g_free((void *)op->file);
    g_free((void *)op->stack);
    g_free((void *)op->group);
    value_clear(&op->attributes);
    if (op->launch != NULL)
        launch_free((TspLaunch *)op->launch);
}

void
op_unref(const TspOp *op)
{
    if (op != NULL)
        g_rc_box_release_full((void *)op, op_clear);
}
