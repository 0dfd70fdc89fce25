#include "lib/run/claim.h"

#include "lib/run/format.h"
#include "lib/run/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* The lines after the job's name. */
#define STARTED "started"
#define EXITED "exit "

static gboolean
holds_captures(const char *path)
{
    g_autoptr(GPtrArray) names = run_folder_list(path);
    for (guint i = 0; i < names->len; i++) {
        if (run_is_shard_name(names->pdata[i]) || run_is_claim_name(names->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

gboolean
claim_fresh(const char *path, gboolean overwrite, GError **error)
{
    if (!run_folder_create_unless_foreign(path, error))
        return FALSE;
    g_auto(RunLock) lock = run_folder_lock(path);
    if (!overwrite && holds_captures(path))
        return run_refuse(error, "%s holds a run already; choose another folder, or --overwrite",
                          path);
    return overwrite_begin(path, error);
}

/* Whether everything in the folder may come from other nodes of the same job. */
static gboolean
is_same_job(const char *path, const char *own_name, const Claim *claim)
{
    gboolean has_claims = FALSE, has_running = FALSE;
    g_autoptr(GPtrArray) names = run_folder_list(path);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *entry = g_build_filename(path, names->pdata[i], NULL), *job = NULL;
        if (g_str_equal(names->pdata[i], own_name))
            return FALSE;
        if (!run_is_claim_name(names->pdata[i]) || !g_file_get_contents(entry, &job, NULL, NULL))
            continue;
        /* An empty claim may be one that another node is about to write. */
        gboolean is_filled = *job != '\0';
        job[strcspn(job, "\n")] = '\0';
        if (is_filled && !g_str_equal(job, claim->job ?: ""))
            return FALSE;
        has_claims = TRUE;
        has_running |= run_file_is_locked(entry);
    }
    return has_claims && (claim->job != NULL || claim->has_rank || has_running);
}

static gboolean
prepare_folder(const char *path, const char *name, const Claim *claim, GError **error)
{
    g_autofree char *pending = run_folder_pending(path);
    if (!claim->append && overwrite_is_pending(path) && is_same_job(pending, name, claim))
        return TRUE;
    if (!overwrite_settle(path, error))
        return FALSE;
    if (overwrite_is_pending(path))
        return run_refuse(error, "%s is still being written, and about to be replaced", path);
    if (claim->append || !holds_captures(path) || is_same_job(path, name, claim))
        return TRUE;
    return claim->overwrite
               ? overwrite_begin(path, error)
               : run_refuse(
                     error,
                     "%s holds a run already; choose another folder, or --overwrite or --append",
                     path);
}

static int
add_text(int descriptor, const char *text)
{
    for (ssize_t written; *text != '\0'; text += written) {
        if ((written = write(descriptor, text, strlen(text))) < 0)
            return errno;
    }
    return 0;
}

int
claim_begin(const char *path, const Claim *claim, GError **error)
{
    if (!run_folder_create_unless_foreign(path, error))
        return -1;
    g_auto(RunLock) lock = run_folder_lock(path);
    g_autofree char *name = g_strconcat(RUN_CLAIM_PREFIX, claim->node, ".txt", NULL);
    if (!prepare_folder(path, g_strdelimit(name, "/", '_'), claim, error))
        return -1;

    g_autofree char *file =
        g_build_filename(path, overwrite_is_pending(path) ? RUN_PENDING : "", name, NULL);
    g_autofree char *lines = g_strconcat(claim->job ?: "", "\n" STARTED "\n", NULL);
    int descriptor = open(file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    int code = errno;
    if (descriptor >= 0) {
        flock(descriptor, LOCK_EX | LOCK_NB);
        code = add_text(descriptor, lseek(descriptor, 0, SEEK_END) > 0 ? STARTED "\n" : lines);
    }
    if (code == 0)
        return descriptor;
    run_refuse(error, "cannot write %s: %s", file, g_strerror(code));
    if (descriptor >= 0)
        close(descriptor);
    overwrite_settle(path, NULL);
    return -1;
}

int
claim_end(int descriptor, int status)
{
    g_autofree char *line = g_strdup_printf(EXITED "%d\n", status);
    int code = add_text(descriptor, line);
    return close(descriptor) == 0 ? code : code ?: errno;
}

ClaimOutcome
claim_read(const char *text)
{
    ClaimOutcome outcome = {0};
    int64_t running = 0;
    for (const char *line = text; (line = strchr(line, '\n')) != NULL;) {
        running += g_str_has_prefix(++line, STARTED);
        if (!g_str_has_prefix(line, EXITED) || strchr(line, '\n') == NULL)
            continue;
        running--;
        outcome.status = outcome.status ?: (int)g_ascii_strtoll(line + strlen(EXITED), NULL, 10);
    }
    outcome.is_unknown = running > 0;
    return outcome;
}
