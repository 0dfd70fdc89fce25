#include "core/program/faults.h"

#include "core/program/tensors.h"
#include "core/value.h"
#include "lib/base/format.h"
#include "lib/numerics/numerics.h"

#include <inttypes.h>

void
fault_free(LaunchFault *fault)
{
    g_free(fault->message);
    value_clear(&fault->details);
    g_free(fault);
}

static const ProgramTensor *
tensor_of(const Dispatch *dispatch, guint slot)
{
    return launch_slot(dispatch->launch, slot)->tensor;
}

/* "y (argument 2)", and the parameter's name where that is another. */
static char *
name_argument(const Dispatch *dispatch, guint slot)
{
    guint argument = launch_slot(dispatch->launch, slot)->argument;
    const char *tensor = tensor_of(dispatch, slot)->name;
    const char *parameter = dispatch->launch->parameter_names->pdata[argument];
    gboolean differs = parameter != NULL && !g_str_equal(parameter, tensor);
    return g_strdup_printf("%s (argument %u%s%s)", tensor, argument, differs ? ", " : "",
                           differs ? parameter : "");
}

/* Takes over `message`. `region` is optional. */
static TspValue *
add(GPtrArray *faults, const char *kind, const Dispatch *dispatch, guint slot, const Region *region,
    char *message)
{
    LaunchFault *fault = g_new(LaunchFault, 1);
    *fault = (LaunchFault){kind, tensor_of(dispatch, slot), region != NULL ? region->first : -1,
                           message, .details = {.type = TSP_VALUE_MAP}};
    g_ptr_array_add(faults, fault);

    guint argument = launch_slot(dispatch->launch, slot)->argument;
    value_add(&fault->details, (TspValue)TSP_INT("argument", argument));
    value_add(&fault->details,
              (TspValue)TSP_TEXT("parameter", dispatch->launch->parameter_names->pdata[argument]));
    if (region != NULL) {
        g_autofree char *box = region_format(region);
        value_add(&fault->details, (TspValue)TSP_INT("count", region->count));
        value_add(&fault->details, (TspValue)TSP_TEXT("region", box));
    }
    return &fault->details;
}

/* In elements from the tensor's start, so negative before it. */
static int64_t
offset_of(const ProgramTensor *tensor, Zone zone, uint64_t distance)
{
    return zone == ZONE_BEFORE ? -(int64_t)distance - 1 : (int64_t)(tensor->count + distance);
}

static void
add_access(TspValue *details, const char *access, const ProgramTensor *tensor, int64_t offset)
{
    value_add(details, (TspValue)TSP_TEXT("access", access));
    value_add(details, (TspValue)TSP_INT("offset", offset));
    value_add(details, (TspValue)TSP_INT("byte_offset", offset * tensor->element_size));
}

static const char *
side_of(Zone zone)
{
    return zone == ZONE_BEFORE ? "before the start" : "past the end";
}

void
faults_add_stray_write(GPtrArray *faults, const Dispatch *dispatch, guint slot, Zone zone,
                       GuardDamage damage)
{
    const ProgramTensor *tensor = tensor_of(dispatch, slot);
    g_autofree char *argument = name_argument(dispatch, slot);
    gboolean beyond = damage.farthest + 1 == dispatch_zone_count(dispatch, slot, zone);
    int64_t first = offset_of(tensor, zone, zone == ZONE_BEFORE ? damage.farthest : damage.nearest);
    int64_t last = offset_of(tensor, zone, zone == ZONE_BEFORE ? damage.nearest : damage.farthest);
    g_autofree char *where = first == last
                                 ? g_strdup_printf("offset %" PRId64, first)
                                 : g_strdup_printf("offsets %" PRId64 " to %" PRId64, first, last);

    TspValue *details = add(
        faults, "out_of_bounds", dispatch, slot, NULL,
        g_strdup_printf(
            "wrote %s%s %s of %s, at %s; it has %" PRIu64 "%s", beyond ? "at least " : "",
            format_count(damage.count, "element").text, side_of(zone), argument, where,
            tensor->count,
            beyond ? "\nthat is all of the guard band, so other memory may be damaged too" : ""));
    add_access(details, "write", tensor, first);
    value_add(details, (TspValue)TSP_INT("last_offset", last));
    value_add(details, (TspValue)TSP_INT("count", damage.count));
}

void
faults_add_stray_read(GPtrArray *faults, const Dispatch *dispatch, guint slot, Zone zone,
                      uint64_t distance)
{
    const ProgramTensor *tensor = tensor_of(dispatch, slot);
    g_autofree char *argument = name_argument(dispatch, slot);
    int64_t offset = offset_of(tensor, zone, distance);
    add_access(add(faults, "out_of_bounds", dispatch, slot, NULL,
                   g_strdup_printf("read %s of %s, at offset %" PRId64 "; it has %s\n"
                                   "its results change with what lies there",
                                   side_of(zone), argument, offset,
                                   format_count(tensor->count, "element").text)),
               "read", tensor, offset);
}

void
faults_add_unwritten(GPtrArray *faults, const Dispatch *dispatch, guint slot, const Region *region)
{
    g_autofree char *argument = name_argument(dispatch, slot);
    g_autofree char *box = region_format(region);
    add(faults, "unwritten", dispatch, slot, region,
        g_strdup_printf("left %" PRIu64 " of %s of %s unwritten, %s %s\n"
                        "if it is meant to write only a part, pass the tensor as inout",
                        region->count,
                        format_count(tensor_of(dispatch, slot)->count, "element").text, argument,
                        region_volume(region) == region->count ? "all of" : "within", box));
}

void
faults_add_read_before_write(GPtrArray *faults, const Dispatch *dispatch, guint slot,
                             const Region *affected)
{
    g_autofree char *argument = name_argument(dispatch, slot);
    TspValue *details = add(
        faults, "unwritten", dispatch, slot, affected->count > 0 ? affected : NULL,
        g_strdup_printf("read its output %s before writing it\n"
                        "if it is meant to accumulate, give the tensor a fill and pass it as inout",
                        argument));
    value_add(details, (TspValue)TSP_TEXT("access", "read"));
}

static Word
element_at(const ProgramTensor *tensor, GBytes *values, int64_t position)
{
    const char *data = g_bytes_get_data(values, NULL);
    double value = dtype_decode(tensor->view.dtype, data + position * tensor->element_size);
    return format_digits(value, tensors_part_type(tensor)->size == 8 ? 17 : 10);
}

void
faults_add_modified_input(GPtrArray *faults, const Dispatch *dispatch, guint slot,
                          const Region *region, GBytes *after)
{
    const ProgramTensor *tensor = tensor_of(dispatch, slot);
    g_autofree char *argument = name_argument(dispatch, slot);
    g_autofree char *index = format_position(&tensor->view, region->first);
    add(faults, "input_modified", dispatch, slot, region,
        g_strdup_printf("changed %s of its input %s; %s%s went from %s to %s\n"
                        "if that is meant, pass the tensor as inout",
                        format_count(region->count, "element").text, argument, tensor->name, index,
                        element_at(tensor, dispatch->inputs->pdata[slot], region->first).text,
                        element_at(tensor, after, region->first).text));
}

void
faults_add_nondeterminism(GPtrArray *faults, const Dispatch *dispatch, guint slot,
                          const Region *region, GBytes *first, GBytes *other, gint64 attempt)
{
    const ProgramTensor *tensor = tensor_of(dispatch, slot);
    g_autofree char *argument = name_argument(dispatch, slot);
    g_autofree char *index = format_position(&tensor->view, region->first);
    TspValue *details =
        add(faults, "nondeterministic", dispatch, slot, region,
            g_strdup_printf("gave other results on the same inputs, in %s of %s\n"
                            "%s%s was %s in run 1 and %s in run %" PRId64,
                            format_count(region->count, "element").text, argument, tensor->name,
                            index, element_at(tensor, first, region->first).text,
                            element_at(tensor, other, region->first).text, attempt));
    value_add(details, (TspValue)TSP_INT("run", attempt));
}
