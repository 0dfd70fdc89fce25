#include "plugins/analysis/html/picture-selection.h"

#include "lib/analysis/tensor.h"
#include "plugins/analysis/html/picture.h"

#include <math.h>

enum {
    MOST_OFFERS = 64,
    MOST_FOR_A_FINDING = 10,
    MOST_REFILLS = 4,
    CELL_BITS = 12,     /* Over three digits. */
    PICTURE_COST = 256, /* In cells, besides its own. */
    LARGEST_PICTURE = PICTURE_SIDE * PICTURE_SIDE + PICTURE_COST
};

/* Each has its own budget, so that the start of a run cannot crowd out a fault near its end. */
typedef enum {
    FOR_ERRORS,
    FOR_OTHER_FINDINGS,
    FOR_VALUES,
    FOR_DEVIATIONS,
    PURPOSE_COUNT
} Purpose;

/* Cells bound the page's size, and elements the time that it takes. */
typedef struct {
    int64_t cells, elements;
} PictureBudget;

static const PictureBudget budgets[PURPOSE_COUNT] = {
    [FOR_ERRORS] = {14L * LARGEST_PICTURE, INT64_MAX},
    [FOR_OTHER_FINDINGS] = {20L * LARGEST_PICTURE, 1 << 27},
    [FOR_VALUES] = {28L * LARGEST_PICTURE, 1 << 26},
    [FOR_DEVIATIONS] = {14L * LARGEST_PICTURE, 1 << 26},
};

typedef struct {
    uint64_t op;
    const TspTensor *tensor, *reference;
    gboolean is_live;
    guint *picture;
} Offer;

typedef struct {
    Offer offers[MOST_OFFERS];
    guint next;
} OfferRing;

struct PictureSelection {
    const TspHost *host;
    Sheet *pictures, *cells, *bins;
    PictureBudget budgets[PURPOSE_COUNT];
    GHashTable *error_kinds;
    OfferRing recent;
    /* Outputs in which NaN or Inf first appears. Their op may be blamed many ops later. */
    OfferRing new_nonfinite;
    gboolean has_live_offers;
    Picture picture;
};

PictureSelection *
picture_selection_new(const TspHost *host)
{
    PictureSelection *selection = g_new0(PictureSelection, 1);
    selection->host = host;
    selection->pictures =
        sheet_new("pictures", "width cellHeight cellWidth rows columns firstCell firstBin");
    selection->cells = sheet_new("cells", "value");
    selection->bins = sheet_new("bins", "count");
    selection->error_kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    memcpy(selection->budgets, budgets, sizeof budgets);
    return selection;
}

void
picture_selection_free(PictureSelection *selection)
{
    picture_selection_withdraw(selection);
    sheet_free(selection->pictures);
    sheet_free(selection->cells);
    sheet_free(selection->bins);
    g_hash_table_unref(selection->error_kinds);
    g_free(selection);
}

/* Returns its number. */
static guint
append_picture(PictureSelection *selection, const Picture *picture)
{
    SHEET_ADD(selection->pictures, (double)picture->width, (double)picture->cell_height,
              (double)picture->cell_width, picture->rows, picture->columns,
              sheet_length(selection->cells),
              picture->has_bins ? (double)sheet_length(selection->bins) : NAN);
    for (guint i = 0; i < picture->rows * picture->columns; i++)
        SHEET_ADD(selection->cells, sheet_shorten(picture->cells[i], CELL_BITS));
    for (guint i = 0; picture->has_bins && i < PICTURE_BINS; i++)
        SHEET_ADD(selection->bins, picture->bins[i]);
    return sheet_length(selection->pictures);
}

/* FALSE once the budget is used up. */
static gboolean
draw(PictureSelection *selection, Purpose purpose, const Offer *offer)
{
    PictureBudget *budget = &selection->budgets[purpose];
    int64_t elements = (int64_t)tsp_view_count(&offer->tensor->view);
    if (budget->cells <= 0 || elements > budget->elements)
        return FALSE;
    budget->elements -= elements;
    if (picture_draw(selection->host, offer->tensor, offer->reference, &selection->picture)) {
        budget->cells -= selection->picture.rows * selection->picture.columns + PICTURE_COST;
        *offer->picture = append_picture(selection, &selection->picture);
    }
    return TRUE;
}

static gboolean
draw_for_finding(PictureSelection *selection, const OpEntry *op, const Offer *offer)
{
    return op->has_findings &&
           draw(selection, op->has_errors ? FOR_ERRORS : FOR_OTHER_FINDINGS, offer);
}

static void
withdraw(const PictureSelection *selection, Offer *offer)
{
    if (offer->tensor != NULL)
        selection->host->release(offer->tensor);
    if (offer->reference != NULL)
        selection->host->release(offer->reference);
    *offer = (Offer){0};
}

/* -Inf alone is mostly a mask. */
static gboolean
creates_nonfinite(const OpEntry *op, const Offer *offer)
{
    if (offer->reference != NULL || offer->tensor->direction != TSP_OUTPUT || op->tensors->len == 0)
        return FALSE;
    const TensorEntry *output = op->tensors->pdata[op->tensors->len - 1];
    gboolean is_new_nan = output->nan > 0, is_new_infinity = output->pos_inf > 0;
    for (guint i = 0; (is_new_nan || is_new_infinity) && i < op->tensors->len; i++) {
        const TensorEntry *input = op->tensors->pdata[i];
        is_new_nan &= !(input->direction == TSP_INPUT && input->nan > 0);
        is_new_infinity &= !(input->direction == TSP_INPUT && input->pos_inf + input->neg_inf > 0);
    }
    return (is_new_nan || is_new_infinity) && !(output->flags & TSP_TENSOR_UNINITIALIZED);
}

static Offer *
hold(const PictureSelection *selection, OfferRing *ring, const Offer *offer, int what)
{
    const TspHost *host = selection->host;
    Offer *held = &ring->offers[ring->next++ % MOST_OFFERS];
    withdraw(selection, held);
    *held = *offer;
    held->tensor = host->keep(host, offer->tensor, what);
    if (offer->reference != NULL)
        held->reference = host->keep(host, offer->reference, TSP_KEEP_VALUES);
    if (held->tensor == NULL || (offer->reference != NULL && held->reference == NULL))
        withdraw(selection, held);
    return held;
}

static void
postpone(PictureSelection *selection, const OpEntry *op, const Offer *offer)
{
    if (creates_nonfinite(op, offer)) {
        hold(selection, &selection->new_nonfinite, offer, TSP_KEEP_VALUES);
        return;
    }
    const TspTensor *tensor = offer->tensor;
    gboolean is_live = tensor->view.data != NULL, is_steady = tensor->flags & TSP_TENSOR_STEADY;
    /* Copying every tensor of a captured program would slow it too much. */
    if (is_live && !is_steady && tensor->op->launch == NULL && offer->reference == NULL)
        return;
    hold(selection, &selection->recent, offer, is_steady ? TSP_KEEP_BORROWED : TSP_KEEP_VALUES)
        ->is_live = is_live;
    selection->has_live_offers |= is_live;
}

static gboolean
can_draw(const TspHost *host, const TspTensor *tensor, const TspTensor *reference)
{
    uint64_t count = tsp_view_count(&tensor->view);
    if (!tensor_has_values(tensor) || count == 0)
        return FALSE;
    /* Complex numbers are read as their magnitudes, which would hide an error in the phase. */
    return reference == NULL ||
           (tensor_has_values(reference) && tsp_view_count(&reference->view) == count &&
            host->dtype(tensor->view.dtype)->type_class != TSP_CLASS_COMPLEX &&
            host->dtype(reference->view.dtype)->type_class != TSP_CLASS_COMPLEX);
}

void
picture_selection_offer(PictureSelection *selection, const OpEntry *op, const TspTensor *tensor,
                        const TspTensor *reference, guint *picture)
{
    Offer offer = {op->id, tensor, reference, .picture = picture};
    if (can_draw(selection->host, tensor, reference) && !draw_for_finding(selection, op, &offer) &&
        !draw(selection, reference != NULL ? FOR_DEVIATIONS : FOR_VALUES, &offer))
        postpone(selection, op, &offer);
}

static void
draw_held(PictureSelection *selection, OfferRing *ring, const OpEntry *op)
{
    for (guint age = 1, drawn = 0; age <= MOST_OFFERS && drawn < MOST_FOR_A_FINDING; age++) {
        Offer *offer = &ring->offers[(ring->next - age) % MOST_OFFERS];
        if (offer->op == op->id &&
            (*offer->picture != 0 || draw_for_finding(selection, op, offer))) {
            withdraw(selection, offer);
            drawn++;
        }
    }
}

void
picture_selection_flag(PictureSelection *selection, const OpEntry *op, const TspFinding *finding)
{
    /* The first error of a kind may be the root cause, however many of another came before. */
    if (finding->severity == TSP_ERROR &&
        g_hash_table_size(selection->error_kinds) < MOST_REFILLS &&
        g_hash_table_add(selection->error_kinds, g_strdup(finding->kind)))
        selection->budgets[FOR_ERRORS] = budgets[FOR_ERRORS];

    draw_held(selection, &selection->new_nonfinite, op);
    draw_held(selection, &selection->recent, op);
}

void
picture_selection_end_op(PictureSelection *selection)
{
    for (guint i = 0; selection->has_live_offers && i < MOST_OFFERS; i++) {
        if (selection->recent.offers[i].is_live)
            withdraw(selection, &selection->recent.offers[i]);
    }
    selection->has_live_offers = FALSE;
}

void
picture_selection_withdraw(PictureSelection *selection)
{
    for (guint i = 0; i < MOST_OFFERS; i++) {
        withdraw(selection, &selection->recent.offers[i]);
        withdraw(selection, &selection->new_nonfinite.offers[i]);
    }
}

void
picture_selection_list_sheets(const PictureSelection *selection, GPtrArray *sheets)
{
    g_ptr_array_add(sheets, selection->pictures);
    g_ptr_array_add(sheets, selection->cells);
    g_ptr_array_add(sheets, selection->bins);
}
