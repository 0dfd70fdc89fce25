#include "core/program/checks.h"

#include "core/program/tensors.h"
#include "lib/numerics/numerics.h"

#include <math.h>

/* A racy kernel also gives varying results. It takes this many agreeing pairs to rule that out. */
enum {
    CONFIRMATIONS = 4,
    NOISE_RUNS = 3,
    NOISE_MARGIN = 16
};

typedef struct {
    const Trial *trial;
    Outcome *first;
    guint8 **unwritten; /* For each slot, NULL or a flag for each element. */
    GPtrArray *faults;
    GError **error;
    double *noise; /* For each slot, how far results vary by themselves. NULL until measured. */
} Inquiry;

static const unsigned char *
data_of(const Outcome *outcome, guint slot)
{
    return g_bytes_get_data(outcome->values->pdata[slot], NULL);
}

/* `ignored` is optional. */
static Region
find_differences(const ProgramTensor *tensor, GBytes *a, GBytes *b, const guint8 *ignored)
{
    Region region = {.view = &tensor->view};
    if (a == b || g_bytes_equal(a, b))
        return region;
    const unsigned char *left = g_bytes_get_data(a, NULL), *right = g_bytes_get_data(b, NULL);
    size_t size = tensor->element_size;
    for (uint64_t i = 0; i < tensor->count; i++) {
        if ((ignored == NULL || !ignored[i]) &&
            memcmp(left + i * size, right + i * size, size) != 0)
            region_add(&region, (int64_t)i);
    }
    return region;
}

/* The largest difference among the elements that the kernel writes; infinite for a NaN in one. */
static double
largest_difference(const Inquiry *inquiry, guint slot, const Outcome *a, const Outcome *b)
{
    const ProgramTensor *tensor = launch_slot(inquiry->trial->launch, slot)->tensor;
    const TspDtypeInfo *part = tensors_part_type(tensor);
    const unsigned char *left = data_of(a, slot), *right = data_of(b, slot);
    const guint8 *ignored = inquiry->unwritten[slot];
    double largest = 0;
    for (uint64_t at = 0; left != right && at < tensor->bytes; at += part->size) {
        if ((ignored != NULL && ignored[at / tensor->element_size]) ||
            memcmp(left + at, right + at, part->size) == 0)
            continue;
        double x = dtype_decode(part->dtype, left + at), y = dtype_decode(part->dtype, right + at);
        if (!isnan(x) || !isnan(y))
            largest = fmax(largest, isnan(x - y) ? INFINITY : fabs(x - y));
    }
    return largest;
}

/* Whether the elements that the kernel writes are the same, or within its noise if it has any. */
static gboolean
results_agree(const Inquiry *inquiry, const Outcome *a, const Outcome *b)
{
    const ProgramLaunch *launch = inquiry->trial->launch;
    for (guint i = 0; i < launch->slots->len; i++) {
        const Slot *slot = launch_slot(launch, i);
        if (!slot->writes)
            continue;
        double noise = inquiry->noise != NULL ? inquiry->noise[i] : 0;
        if (noise > 0 ? largest_difference(inquiry, i, a, b) > NOISE_MARGIN * noise
                      : find_differences(slot->tensor, a->values->pdata[i], b->values->pdata[i],
                                         inquiry->unwritten[i])
                                .count > 0)
            return FALSE;
    }
    return TRUE;
}

static gboolean
looks_suspicious(const Trial *trial, const Outcome *outcome)
{
    for (guint i = 0; i < trial->launch->slots->len; i++) {
        const Slot *slot = launch_slot(trial->launch, i);
        const ProgramTensor *tensor = slot->tensor;
        if (outcome->damage[i][ZONE_BEFORE].count > 0 || outcome->damage[i][ZONE_AFTER].count > 0)
            return TRUE;
        if (!slot->writes)
            continue;

        /* For floats, poison is a NaN, and so is what a read of poison or of a guard leads to. */
        TspSummary summary = {0};
        Values values = {.view = tensors_view(tensor, outcome->values->pdata[i])};
        if (tensors_part_type(tensor)->type_class == TSP_CLASS_FLOAT) {
            if (values_summarize(&values, NULL, &summary, NULL, NULL) != 0 || summary.nan > 0)
                return TRUE;
            continue;
        }
        Pattern poison = pattern_make(tensor, ZONE_POISON, PATTERN_USUAL);
        for (uint64_t at = 0; trial_poisons(trial, i) && at < tensor->bytes;
             at += tensor->element_size) {
            if (pattern_holds(&poison, values.view.data, at, tensor->element_size))
                return TRUE;
        }
    }
    return FALSE;
}

/* One poison is not enough: a kernel may write its very bits, and with 8-bit types it will. */
static void
find_unwritten(Inquiry *inquiry, guint slot, const Outcome *second)
{
    const ProgramTensor *tensor = launch_slot(inquiry->trial->launch, slot)->tensor;
    Pattern usual = pattern_make(tensor, ZONE_POISON, PATTERN_USUAL);
    Pattern high = pattern_make(tensor, ZONE_POISON, PATTERN_HIGH);
    const unsigned char *first_data = data_of(inquiry->first, slot),
                        *second_data = data_of(second, slot);
    Region region = {.view = &tensor->view};
    size_t size = tensor->element_size;
    for (uint64_t i = 0; i < tensor->count; i++) {
        if (!pattern_holds(&usual, first_data, i * size, size) ||
            !pattern_holds(&high, second_data, i * size, size))
            continue;
        if (inquiry->unwritten[slot] == NULL)
            inquiry->unwritten[slot] = g_malloc0(tensor->count);
        inquiry->unwritten[slot][i] = TRUE;
        region_add(&region, (int64_t)i);
    }
    if (region.count > 0)
        faults_add_unwritten(inquiry->faults, inquiry->trial, slot, &region);
}

/* FALSE also where the run failed, which leaves the inquiry's error set. */
static gboolean
gives(const Inquiry *inquiry, Variation variation, const Outcome *expected)
{
    g_autoptr(Outcome) outcome =
        *inquiry->error == NULL ? trial_run(inquiry->trial, variation, inquiry->error) : NULL;
    return outcome != NULL && results_agree(inquiry, outcome, expected);
}

/* Narrows `changed.reach` to an element of the guard whose value reaches the results. */
static uint64_t
find_distance(const Inquiry *inquiry, Variation changed, const Outcome *base)
{
    uint64_t harmless = 0, harmful = changed.reach;
    while (harmful - harmless > 1 && *inquiry->error == NULL) {
        /* Doubling from the near end first, since most strays are off by a little. */
        changed.reach = MIN(2 * harmless + 1, harmless + (harmful - harmless) / 2);
        *(gives(inquiry, changed, base) ? &harmless : &harmful) = changed.reach;
    }
    return harmless;
}

/* Reports a zone whose contents, and nothing else, change the results. Returns whether it did. */
static gboolean
blame_zone(const Inquiry *inquiry, Variation changed, const Outcome *base)
{
    const Trial *trial = inquiry->trial;
    g_autoptr(Outcome) other = trial_run(trial, changed, inquiry->error);
    if (other == NULL || results_agree(inquiry, other, base))
        return FALSE;
    for (int i = 0; i < CONFIRMATIONS; i++) {
        if (!gives(inquiry, (Variation){.pattern = changed.pattern}, base) ||
            !gives(inquiry, changed, other))
            return FALSE;
    }

    guint slot = changed.slot;
    if (changed.zone == ZONE_POISON) {
        Region affected =
            find_differences(launch_slot(trial->launch, slot)->tensor, base->values->pdata[slot],
                             other->values->pdata[slot], NULL);
        faults_add_read_before_write(inquiry->faults, trial, slot, &affected);
    } else {
        faults_add_stray_read(inquiry->faults, trial, slot, changed.zone,
                              find_distance(inquiry, changed, base));
    }
    return TRUE;
}

/* A sum by atomics varies in its last digits, but the patterns are far beyond real data. */
static gboolean
measure_noise(Inquiry *inquiry)
{
    const ProgramLaunch *launch = inquiry->trial->launch;
    inquiry->noise = g_new0(double, launch->slots->len);
    for (int run = 0; run < NOISE_RUNS; run++) {
        g_autoptr(Outcome) again = trial_run(inquiry->trial, (Variation){0}, inquiry->error);
        if (again == NULL)
            return FALSE;
        for (guint i = 0; i < launch->slots->len; i++)
            inquiry->noise[i] =
                fmax(inquiry->noise[i], largest_difference(inquiry, i, inquiry->first, again));
    }
    return TRUE;
}

/* `base` differs from the first outcome, by noise or since the kernel reads what it should not. */
static gboolean
find_stray_reads(Inquiry *inquiry, PatternKind pattern, const Outcome *base)
{
    if ((inquiry->noise == NULL && !measure_noise(inquiry)) ||
        results_agree(inquiry, inquiry->first, base))
        return FALSE;
    gboolean found = FALSE;
    for (guint slot = 0; slot < inquiry->trial->launch->slots->len; slot++) {
        for (Zone zone = ZONE_BEFORE; zone <= ZONE_POISON && *inquiry->error == NULL; zone++) {
            Variation changed = {pattern, slot, zone, trial_zone_count(inquiry->trial, slot, zone)};
            if (changed.reach > 0 && (zone != ZONE_POISON || inquiry->unwritten[slot] == NULL))
                found |= blame_zone(inquiry, changed, base);
        }
    }
    return found;
}

/* A stray write can match one pattern by chance, so the run that shows most of it counts. */
static void
merge_damage(Outcome *into, const Outcome *from)
{
    for (guint i = 0; i < into->values->len; i++) {
        for (Zone zone = ZONE_BEFORE; zone <= ZONE_AFTER; zone++) {
            if (from->damage[i][zone].count > into->damage[i][zone].count)
                into->damage[i][zone] = from->damage[i][zone];
        }
    }
}

static void
probe(Inquiry *inquiry)
{
    const Trial *trial = inquiry->trial;
    for (PatternKind pattern = PATTERN_HIGH; pattern < PATTERN_COUNT; pattern++) {
        g_autoptr(Outcome) other =
            trial_run(trial, (Variation){.pattern = pattern}, inquiry->error);
        if (other == NULL) {
            GError *problem = *inquiry->error;
            g_autofree char *message = problem->message;
            problem->message = g_strconcat(
                message,
                ", though only when other values lay outside its tensors and in its outputs", NULL);
            return;
        }
        merge_damage(inquiry->first, other);
        for (guint i = 0; pattern == PATTERN_HIGH && i < trial->launch->slots->len; i++) {
            if (trial_poisons(trial, i))
                find_unwritten(inquiry, i, other);
        }
        if (!results_agree(inquiry, inquiry->first, other) &&
            (find_stray_reads(inquiry, pattern, other) || *inquiry->error != NULL))
            return;
    }
}

static void
add_direct_faults(const Trial *trial, const Outcome *outcome, GPtrArray *faults)
{
    for (guint i = 0; i < trial->launch->slots->len; i++) {
        for (Zone zone = ZONE_BEFORE; zone <= ZONE_AFTER; zone++) {
            if (outcome->damage[i][zone].count > 0)
                faults_add_stray_write(faults, trial, i, zone, outcome->damage[i][zone]);
        }
    }
    for (guint i = 0; i < trial->launch->slots->len && trial->checks->inputs; i++) {
        const Slot *slot = launch_slot(trial->launch, i);
        if (slot->writes)
            continue;
        GBytes *after = outcome->values->pdata[i];
        Region changed = find_differences(slot->tensor, trial->inputs->pdata[i], after, NULL);
        if (changed.count > 0)
            faults_add_modified_input(faults, trial, i, &changed, after);
    }
}

Outcome *
checks_run(const Trial *trial, gboolean thorough, GPtrArray *faults, GError **error)
{
    g_autoptr(Outcome) first = trial_run(trial, (Variation){0}, error);
    if (first == NULL)
        return NULL;

    guint slot_count = trial->launch->slots->len;
    GError *problem = NULL;
    g_autofree guint8 **unwritten = g_new0(guint8 *, slot_count);
    Inquiry inquiry = {trial, first, unwritten, g_ptr_array_new(), &problem};
    if ((trial->checks->guards || trial->checks->poison) &&
        (thorough || looks_suspicious(trial, first)))
        probe(&inquiry);
    for (guint i = 0; i < slot_count; i++)
        g_free(unwritten[i]);
    g_free(inquiry.noise);

    /* Writes come first: of several faults on one launch, the first is named as the cause. */
    add_direct_faults(trial, first, faults);
    g_ptr_array_extend_and_steal(faults, inquiry.faults);
    if (problem == NULL)
        return g_steal_pointer(&first);
    g_propagate_error(error, problem);
    return NULL;
}

gboolean
checks_repeat(const Trial *trial, const Outcome *first, gint64 repeat, GPtrArray *faults,
              GError **error)
{
    guint known = faults->len;
    for (gint64 attempt = 2; attempt <= repeat && faults->len == known; attempt++) {
        g_autoptr(Outcome) other = trial_run(trial, (Variation){0}, error);
        if (other == NULL)
            return FALSE;
        for (guint i = 0; i < trial->launch->slots->len; i++) {
            const Slot *slot = launch_slot(trial->launch, i);
            GBytes *expected = first->values->pdata[i], *got = other->values->pdata[i];
            Region region = find_differences(slot->tensor, expected, got, NULL);
            if (slot->writes && region.count > 0)
                faults_add_nondeterminism(faults, trial, i, &region, expected, got, attempt);
        }
    }
    return TRUE;
}
