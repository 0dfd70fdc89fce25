/* Shares a traversal's chunks among threads, and merges their results in order. */
#include "scan.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    CHUNKS_PER_THREAD = 4,     /* With fewer, starting a thread costs more than it saves. */
    WINDOW_BUDGET = 128 << 20, /* Bytes, over all threads. */
    LEAD_PER_THREAD = 8,       /* Tasks that may finish before an earlier one does. */
    PROGRESS_CHUNKS = 16
};

/* A task is a few consecutive chunks, so that no window is gathered twice. */
typedef struct {
    const Traversal *traversal;
    const Reduction *reduction;
    const void *context;
    void *total;
    uint64_t chunks, chunks_per_task, tasks;
    uint64_t slots; /* A ring: task t leaves its results in slot t % slots. */
    char *results;

    pthread_mutex_t lock; /* For `total` and the rest. */
    pthread_cond_t slot_freed;
    bool *ready;
    uint64_t taken, merged; /* Tasks */
    int error;
} Scan;

static uint64_t
smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static int
open_cursors(OperandCursor cursors[2], const Traversal *traversal)
{
    int error = cursor_open(&cursors[0], traversal, 0);
    if (traversal->operand_count > 1 && cursor_open(&cursors[1], traversal, 1) != 0)
        error = ENOMEM;
    return error;
}

static void
close_cursors(OperandCursor cursors[2], const Traversal *traversal)
{
    for (int i = 0; i < traversal->operand_count; i++)
        cursor_close(&cursors[i]);
}

static void *
result_of(const Scan *scan, uint64_t chunk)
{
    return scan->results +
           chunk % (scan->slots * scan->chunks_per_task) * scan->reduction->result_size;
}

static uint64_t
chunks_before(const Scan *scan, uint64_t task)
{
    return smaller(task * scan->chunks_per_task, scan->chunks);
}

static int
measure_task(const Scan *scan, OperandCursor *cursors, uint64_t task)
{
    int error = 0;
    uint64_t end = chunks_before(scan, task + 1);
    for (uint64_t chunk = chunks_before(scan, task); error == 0 && chunk < end; chunk++) {
        size_t count = smaller(CHUNK, scan->traversal->count - chunk * CHUNK);
        error = scan->reduction->measure(scan->context, cursors, chunk * CHUNK, count,
                                         result_of(scan, chunk));
    }
    return error;
}

static void
merge_ready_tasks(Scan *scan)
{
    for (; scan->ready[scan->merged % scan->slots]; scan->merged++) {
        scan->ready[scan->merged % scan->slots] = false;
        uint64_t end = chunks_before(scan, scan->merged + 1);
        for (uint64_t chunk = chunks_before(scan, scan->merged); chunk < end; chunk++) {
            if (chunk == 0)
                memcpy(scan->total, scan->results, scan->reduction->result_size);
            else
                scan->reduction->merge(scan->total, result_of(scan, chunk));
        }
    }
}

/* `settings` is given on the caller's thread only. */
static void
work(Scan *scan, const ScanSettings *settings)
{
    OperandCursor cursors[2];
    int error = open_cursors(cursors, scan->traversal);
    uint64_t reported = 0;

    pthread_mutex_lock(&scan->lock);
    while (error == 0 && scan->error == 0 && scan->taken < scan->tasks) {
        if (scan->taken - scan->merged == scan->slots) {
            pthread_cond_wait(&scan->slot_freed, &scan->lock);
            continue;
        }
        uint64_t task = scan->taken++, done = chunks_before(scan, scan->merged);
        pthread_mutex_unlock(&scan->lock);

        if (settings != NULL && settings->progress != NULL && done >= reported + PROGRESS_CHUNKS) {
            settings->progress(settings->progress_context, done * CHUNK, scan->traversal->count);
            reported = done;
        }
        error = measure_task(scan, cursors, task);

        pthread_mutex_lock(&scan->lock);
        scan->ready[task % scan->slots] = error == 0;
        merge_ready_tasks(scan);
        pthread_cond_broadcast(&scan->slot_freed);
    }
    if (scan->error == 0)
        scan->error = error;
    pthread_mutex_unlock(&scan->lock);
    close_cursors(cursors, scan->traversal);
}

static void *
work_on_thread(void *scan)
{
    work(scan, NULL);
    return NULL;
}

/* Threads inherit the floating-point mode. If one cannot start, the others do its work. */
static void
work_on_threads(Scan *scan, const ScanSettings *settings, uint64_t wanted)
{
    pthread_t threads[MAX_THREADS];
    uint64_t started = 0;
    if (wanted > 1) {
        /* The program's own threads must get its signals. Those of faults cannot be blocked. */
        sigset_t blocked, saved;
        sigfillset(&blocked);
        sigdelset(&blocked, SIGSEGV);
        sigdelset(&blocked, SIGBUS);
        pthread_sigmask(SIG_BLOCK, &blocked, &saved);
        while (started < wanted - 1 &&
               pthread_create(&threads[started], NULL, work_on_thread, scan) == 0)
            started++;
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
    }
    work(scan, settings);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

static uint64_t
count_threads(const Scan *scan, const ScanSettings *settings)
{
    if (settings == NULL || settings->jobs <= 1)
        return 1;
    uint64_t threads = smaller(smaller(settings->jobs, MAX_THREADS),
                               smaller(scan->tasks, scan->chunks / CHUNKS_PER_THREAD));
    uint64_t bytes = 0;
    for (int i = 0; i < scan->traversal->operand_count; i++) {
        const TraversalOperand *operand = &scan->traversal->operands[i];
        if (operand->values->sequential && operand->values->view.data == NULL)
            return 1;
        bytes += operand->window * operand->layout.size;
    }
    if (bytes > 0)
        threads = smaller(threads, WINDOW_BUDGET / bytes);
    return threads > 1 ? threads : 1;
}

static int
scan_chunks(Scan *scan, const ScanSettings *settings)
{
    const Traversal *traversal = scan->traversal;
    scan->chunks = (traversal->count - 1) / CHUNK + 1;
    scan->chunks_per_task = 1;
    for (int i = 0; i < traversal->operand_count; i++) {
        if (traversal->operands[i].window / CHUNK > scan->chunks_per_task)
            scan->chunks_per_task = traversal->operands[i].window / CHUNK;
    }
    scan->tasks = (scan->chunks - 1) / scan->chunks_per_task + 1;

    uint64_t threads = count_threads(scan, settings);
    scan->slots = threads > 1 ? threads * LEAD_PER_THREAD : 1;
    scan->results = malloc(scan->slots * scan->chunks_per_task * scan->reduction->result_size);
    scan->ready = calloc(scan->slots, sizeof *scan->ready);
    if (scan->results != NULL && scan->ready != NULL)
        work_on_threads(scan, settings, threads);
    else
        scan->error = ENOMEM;
    free(scan->results);
    free(scan->ready);

    if (scan->error == 0 && scan->chunks > PROGRESS_CHUNKS && settings != NULL &&
        settings->progress != NULL)
        settings->progress(settings->progress_context, traversal->count, traversal->count);
    return scan->error;
}

int
scan_traversal(const Traversal *traversal, const Reduction *reduction, const void *context,
               const ScanSettings *settings, void *total)
{
    if (traversal->count > CHUNK) {
        Scan shared = {.traversal = traversal,
                       .reduction = reduction,
                       .context = context,
                       .total = total,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .slot_freed = PTHREAD_COND_INITIALIZER};
        return scan_chunks(&shared, settings);
    }
    OperandCursor cursors[2];
    int error = open_cursors(cursors, traversal);
    if (error == 0)
        error = reduction->measure(context, cursors, 0, traversal->count, total);
    close_cursors(cursors, traversal);
    return error;
}
