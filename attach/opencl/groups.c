#include "attach/opencl/groups.h"

#include "attach/opencl/buffers.h"

TrackedKernel *
group_new(const char *name)
{
    TrackedKernel *group = g_atomic_rc_box_new0(TrackedKernel);
    *group = (TrackedKernel){g_strdup(name), program_find(NULL), settings.ops[0] == NULL,
                             .is_described = TRUE};
    return group;
}

static Parameter *
find_argument(const TrackedKernel *group, const void *value)
{
    for (cl_uint i = 0; value != NULL && i < group->count; i++) {
        if (group->parameters[i].value != NULL &&
            memcmp(group->parameters[i].value, value, sizeof(void *)) == 0)
            return &group->parameters[i];
    }
    return NULL;
}

/* Memory is listed once, with the name and the type that its last writer gave it. */
static void
add_parameter(TrackedKernel *group, const char *name, const Parameter *given)
{
    Parameter *place = find_argument(group, given->value);
    if (place != NULL && given->is_const)
        return;
    Parameter own = *given;
    own.name = g_strdup(name);
    own.type_name = g_strdup(given->type_name);
    own.value = given->value != NULL ? g_memdup2(given->value, given->size) : NULL;
    if (place == NULL) {
        group->parameters = g_renew(Parameter, group->parameters, group->count + 1);
        place = &group->parameters[group->count++];
    } else {
        parameter_clear(place);
    }
    *place = own;
}

/* Capture leaves out an op whose name --ops does not match. */
static void
become_wanted(TrackedKernel *group, const TrackedKernel *member)
{
    if (!group->is_wanted) {
        g_free(group->name);
        group->name = g_strdup(member->name);
    }
    group->is_wanted = TRUE;
    group->unseen = group->unseen ?: member->unseen;
}

void
group_add_kernel(TrackedKernel *group, const TrackedKernel *member)
{
    if (member->is_wanted)
        become_wanted(group, member);
    for (cl_uint i = 0; i < member->count; i++) {
        const Parameter *parameter = &member->parameters[i];
        if (parameter->kind == PARAMETER_VALUE || parameter->kind == PARAMETER_LOCAL ||
            (parameter->value != NULL && parameter->size != sizeof(void *)))
            continue;
        g_autofree char *name = g_strconcat(member->name, ".", parameter->name, NULL);
        /* A kernel that is left out still decides what the others' memory holds in the end. */
        if (member->is_wanted || find_argument(group, parameter->value) != NULL)
            add_parameter(group, name, parameter);
        if (!member->is_wanted && !parameter->is_const && parameter->value != NULL)
            buffer_stop_tracking(*(cl_mem *)parameter->value);
    }
}

void
group_add_buffer(TrackedKernel *group, cl_mem buffer, cl_mem source)
{
    const Parameter *like = source != NULL ? find_argument(group, &source) : NULL;
    g_autofree char *name = like != NULL ? g_strconcat(like->name, ".copy", NULL)
                                         : g_strdup_printf("arg%u", group->count);
    Parameter parameter = like != NULL ? *like : (Parameter){PARAMETER_POINTER, .type_name = ""};
    parameter.is_const = FALSE;
    parameter.api = SET_PLAINLY;
    parameter.size = sizeof buffer;
    parameter.value = &buffer;
    /* A copy of what no kernel has touched so far is no result. */
    if (source == NULL || like != NULL || find_argument(group, &buffer) != NULL)
        add_parameter(group, name, &parameter);
    if (source == NULL)
        kernel_apply_types(group, group->count - 1);
}
