#include "plugins/analysis/html/gallery.h"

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

/* Each has room of its own, so that the start of a run cannot crowd out a fault near its end. */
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
} Room;

static const Room rooms[PURPOSE_COUNT] = {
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
} Ring;

struct Gallery {
    const TspHost *host;
    Sheet *pictures, *cells, *bins;
    Room rooms[PURPOSE_COUNT];
    GHashTable *error_kinds;
    Ring recent;
    Ring births; /* Of NaNs and infinities, which may be blamed many ops later. */
    gboolean has_live_offers;
    Picture picture;
};

Gallery *
gallery_new(const TspHost *host)
{
    Gallery *gallery = g_new0(Gallery, 1);
    gallery->host = host;
    gallery->pictures =
        sheet_new("pictures", "width cellHeight cellWidth rows columns firstCell firstBin");
    gallery->cells = sheet_new("cells", "value");
    gallery->bins = sheet_new("bins", "count");
    gallery->error_kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    memcpy(gallery->rooms, rooms, sizeof rooms);
    return gallery;
}

void
gallery_free(Gallery *gallery)
{
    gallery_withdraw(gallery);
    sheet_free(gallery->pictures);
    sheet_free(gallery->cells);
    sheet_free(gallery->bins);
    g_hash_table_unref(gallery->error_kinds);
    g_free(gallery);
}

/* Returns its number. */
static guint
hang(Gallery *gallery, const Picture *picture)
{
    SHEET_ADD(gallery->pictures, (double)picture->width, (double)picture->cell_height,
              (double)picture->cell_width, picture->rows, picture->columns,
              sheet_length(gallery->cells),
              picture->has_bins ? (double)sheet_length(gallery->bins) : NAN);
    for (guint i = 0; i < picture->rows * picture->columns; i++)
        SHEET_ADD(gallery->cells, sheet_shorten(picture->cells[i], CELL_BITS));
    for (guint i = 0; picture->has_bins && i < PICTURE_BINS; i++)
        SHEET_ADD(gallery->bins, picture->bins[i]);
    return sheet_length(gallery->pictures);
}

/* FALSE where there is no room. */
static gboolean
draw(Gallery *gallery, Purpose purpose, const Offer *offer)
{
    Room *room = &gallery->rooms[purpose];
    int64_t elements = (int64_t)tsp_view_count(&offer->tensor->view);
    if (room->cells <= 0 || elements > room->elements)
        return FALSE;
    room->elements -= elements;
    if (picture_draw(gallery->host, offer->tensor, offer->reference, &gallery->picture)) {
        room->cells -= gallery->picture.rows * gallery->picture.columns + PICTURE_COST;
        *offer->picture = hang(gallery, &gallery->picture);
    }
    return TRUE;
}

static gboolean
draw_for_finding(Gallery *gallery, const OpEntry *op, const Offer *offer)
{
    return op->has_findings &&
           draw(gallery, op->has_errors ? FOR_ERRORS : FOR_OTHER_FINDINGS, offer);
}

static void
withdraw(const Gallery *gallery, Offer *offer)
{
    if (offer->tensor != NULL)
        gallery->host->release(offer->tensor);
    if (offer->reference != NULL)
        gallery->host->release(offer->reference);
    *offer = (Offer){0};
}

/* -Inf alone is mostly a mask. */
static gboolean
is_birth(const OpEntry *op, const Offer *offer)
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
hold(const Gallery *gallery, Ring *ring, const Offer *offer, int what)
{
    const TspHost *host = gallery->host;
    Offer *held = &ring->offers[ring->next++ % MOST_OFFERS];
    withdraw(gallery, held);
    *held = *offer;
    held->tensor = host->keep(host, offer->tensor, what);
    if (offer->reference != NULL)
        held->reference = host->keep(host, offer->reference, TSP_KEEP_VALUES);
    if (held->tensor == NULL || (offer->reference != NULL && held->reference == NULL))
        withdraw(gallery, held);
    return held;
}

static void
postpone(Gallery *gallery, const OpEntry *op, const Offer *offer)
{
    if (is_birth(op, offer)) {
        hold(gallery, &gallery->births, offer, TSP_KEEP_VALUES);
        return;
    }
    const TspTensor *tensor = offer->tensor;
    gboolean is_live = tensor->view.data != NULL, is_steady = tensor->flags & TSP_TENSOR_STEADY;
    /* Copying every tensor of a captured program would slow it too much. */
    if (is_live && !is_steady && tensor->op->launch == NULL && offer->reference == NULL)
        return;
    hold(gallery, &gallery->recent, offer, is_steady ? TSP_KEEP_BORROWED : TSP_KEEP_VALUES)
        ->is_live = is_live;
    gallery->has_live_offers |= is_live;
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
gallery_offer(Gallery *gallery, const OpEntry *op, const TspTensor *tensor,
              const TspTensor *reference, guint *picture)
{
    Offer offer = {op->id, tensor, reference, .picture = picture};
    if (can_draw(gallery->host, tensor, reference) && !draw_for_finding(gallery, op, &offer) &&
        !draw(gallery, reference != NULL ? FOR_DEVIATIONS : FOR_VALUES, &offer))
        postpone(gallery, op, &offer);
}

static void
draw_held(Gallery *gallery, Ring *ring, const OpEntry *op)
{
    for (guint age = 1, drawn = 0; age <= MOST_OFFERS && drawn < MOST_FOR_A_FINDING; age++) {
        Offer *offer = &ring->offers[(ring->next - age) % MOST_OFFERS];
        if (offer->op == op->id && (*offer->picture != 0 || draw_for_finding(gallery, op, offer))) {
            withdraw(gallery, offer);
            drawn++;
        }
    }
}

void
gallery_flag(Gallery *gallery, const OpEntry *op, const TspFinding *finding)
{
    /* The first error of a kind may be the root cause, however many of another came before. */
    if (finding->severity == TSP_ERROR && g_hash_table_size(gallery->error_kinds) < MOST_REFILLS &&
        g_hash_table_add(gallery->error_kinds, g_strdup(finding->kind)))
        gallery->rooms[FOR_ERRORS] = rooms[FOR_ERRORS];

    draw_held(gallery, &gallery->births, op);
    draw_held(gallery, &gallery->recent, op);
}

void
gallery_end_op(Gallery *gallery)
{
    for (guint i = 0; gallery->has_live_offers && i < MOST_OFFERS; i++) {
        if (gallery->recent.offers[i].is_live)
            withdraw(gallery, &gallery->recent.offers[i]);
    }
    gallery->has_live_offers = FALSE;
}

void
gallery_withdraw(Gallery *gallery)
{
    for (guint i = 0; i < MOST_OFFERS; i++) {
        withdraw(gallery, &gallery->recent.offers[i]);
        withdraw(gallery, &gallery->births.offers[i]);
    }
}

void
gallery_list_sheets(const Gallery *gallery, GPtrArray *sheets)
{
    g_ptr_array_add(sheets, gallery->pictures);
    g_ptr_array_add(sheets, gallery->cells);
    g_ptr_array_add(sheets, gallery->bins);
}
