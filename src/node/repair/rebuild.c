#include "node/repair/rebuild.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>

#include "node/files/blocks.h"
#include "node/repair/inspection.h"
#include "store/salvage.h"
#include "topic/history/repair/rebuild.h"
#include "topic/history/retention/agenda.h"

enum { BATCH_BYTES = 4 << 20, NAME_SIZE = 32, COPIES_MAX = 3 };

struct path {
    char text[PATH_MAX + NAME_SIZE];
};

struct rebuild {
    const struct folder *folder;
    const struct verifier *verifier;
    struct database *rebuilt;
    struct rebuild_plan plan;
    bool has_gaps[STORE_TABLE_COUNT];
    uint64_t events_lost;
};

static struct path path_in(const struct folder *folder, const char *name)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
    return path;
}

static enum alder_status commit(void *context, struct alder_error *err)
{
    struct rebuild *rebuild = context;
    return database_commit_overlay(rebuild->rebuilt, rebuild->plan.node->overlay, err);
}

/* What cannot be read counts as not held. Its blocks stay, and are counted when the file is next fetched. */
static void measure_file(void *context, const struct file_ref *file, uint64_t *held_bytes, bool *is_whole)
{
    const struct rebuild *rebuild = context;
    SCOPED(scope_close_blocks) struct blocks *blocks = NULL;
    struct blocks_total total;
    if (blocks_open(&blocks, rebuild->folder, file, NULL) != ALDER_OK || blocks_count(blocks, &total, NULL) != ALDER_OK)
        total = (struct blocks_total){0};
    *held_bytes = total.bytes;
    *is_whole = total.whole;
}

/* A result that is itself at fault would only be rebuilt again and again. */
static enum alder_status check_result(struct rebuild *rebuild, struct alder_error *err)
{
    SCOPED(inspection_free)
    struct inspection inspection = {
        .database = rebuild->rebuilt, .verifier = rebuild->verifier, .depth = VERIFY_HASHES};
    TRY(inspection_check_all(&inspection, err));
    if (inspection.needs_rebuild.status != ALDER_OK)
        return error_set(err, ALDER_CORRUPT, "%s", inspection.needs_rebuild.message);
    rebuild->events_lost = inspection.report.lost + rebuild->plan.events_unplaced;
    return ALDER_OK;
}

static enum alder_status finish(struct database *rebuilt, struct database *salvaged, struct alder_error *err)
{
    struct slice clock;
    if (database_read_clock(salvaged, &clock, NULL) == ALDER_OK)
        database_note_clock(rebuilt, clock);
    struct store_write agenda = agenda_of_all_topics();
    TRY(database_commit(rebuilt, &(struct store_batch){&agenda, .count = 1}, err));
    return database_scrub(rebuilt, err);
}

/* Salvages the original's rows into one new database, and builds another from those. */
static enum alder_status build(struct rebuild *rebuild, const char *original, const char *salvaged, const char *rebuilt,
                               struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *from = NULL, *to = NULL;
    TRY(salvage_rows(original, salvaged, rebuild->has_gaps, err));
    TRY(database_open(&from, salvaged, (struct database_options){.mode = DATABASE_READ}, err));
    TRY(database_open(&to, rebuilt, (struct database_options){.mode = DATABASE_WRITE}, err));
    TRY(salvage_set_id(to, database_store(from)->id, err));

    struct random random;
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&random, seed);
    static const struct keyring no_keys;
    struct history_node node = {.random = &random, .verifier = rebuild->verifier, .keyring = &no_keys};
    node.overlay = overlay_new(database_store(to), BATCH_BYTES);
    rebuild->rebuilt = to;
    rebuild->plan =
        (struct rebuild_plan){database_store(from), &node, rebuild->plan.now, commit, measure_file, .context = rebuild};
    enum alder_status status = node.overlay ? history_rebuild(&rebuild->plan, err) : error_no_memory(err);
    overlay_free(node.overlay);
    TRY(status);
    TRY(finish(to, from, err));
    return check_result(rebuild, err);
}

ERROR_FORMAT(2) static void add_note(struct text_list *notes, const char *format, ...)
{
    char text[ALDER_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_list_add(notes, slice_from_text(text));
}

static void describe(struct text_list *notes, const struct rebuild *rebuild, const char *kept_name)
{
    static const char *const consequences[STORE_TABLE_COUNT] = {
        [STORE_PUBLISH_IDS] = "some ids may be lost, and publishing under one again makes a second event",
        [STORE_REQUESTS] = "some requests that were waiting for a publisher may be lost",
        [STORE_PEERS] = "some remembered peers may be lost",
        [STORE_CHAT] = "some chat messages may be delivered again, or not be announced to their readers",
        [STORE_GROUPS] = "some groups' positions may be lost, and those groups start anew",
    };
    if (kept_name)
        add_note(notes,
                 "the database was damaged, and has been rebuilt; the damaged one is kept as %s, until the node next "
                 "erases something",
                 kept_name);
    else
        add_note(notes,
                 "the database was damaged, and has been rebuilt; the damaged one held erased events, and is gone");
    if (rebuild->events_lost > 0)
        add_note(notes, "%" PRIu64 " event%s lost, unless another member has a copy", rebuild->events_lost,
                 rebuild->events_lost == 1 ? " is" : "s are");
    if (rebuild->plan.topics_rejoined > 0)
        add_note(notes, "%" PRIu64 " topic%s joined now, with no retention of this node's own: those choices were lost",
                 rebuild->plan.topics_rejoined, rebuild->plan.topics_rejoined == 1 ? " is" : "s are");
    for (size_t table = 0; table < STORE_TABLE_COUNT; table++)
        if (rebuild->has_gaps[table] && consequences[table])
            add_note(notes, "%s", consequences[table]);
}

/* Once all names are taken the last is used again, since the earliest copies hold the most of what was lost. */
static void choose_kept_name(char name[NAME_SIZE], const struct folder *folder)
{
    unsigned number = 0;
    do
        (void)snprintf(name, NAME_SIZE, "damaged-%u.db", ++number);
    while (number < COPIES_MAX && folder_has(folder, name));
}

static bool holds_erased_events(const struct folder *folder)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    return folder_open_database(&database, folder, (struct database_options){.mode = DATABASE_READ}, NULL) ==
               ALDER_OK &&
           database_residue(database) == RESIDUE_ERASED;
}

enum alder_status rebuild_folder(struct text_list *notes, const struct folder *folder, const struct verifier *verifier,
                                 struct moment now, struct alder_error *err)
{
    /* The work files have fixed names, so that a rebuild clears away what a killed one has left. */
    static const char original_name[] = "salvaged.db-original";
    struct path original = path_in(folder, original_name), salvaged = path_in(folder, "salvaged.db"),
                rebuilt = path_in(folder, "salvaged.db-rebuilt");
    char kept_name[NAME_SIZE];
    choose_kept_name(kept_name, folder);

    struct rebuild rebuild = {.folder = folder, .verifier = verifier, .plan.now = now};
    bool keeps = !holds_erased_events(folder);
    bool entered = owner_enter_by_path(&folder->owner);
    salvage_remove(salvaged.text);
    salvage_remove(rebuilt.text);
    enum alder_status status = salvage_keep_copy(folder->database_path, original.text, err);
    if (status == ALDER_OK)
        status = build(&rebuild, original.text, salvaged.text, rebuilt.text, err);
    salvage_remove(salvaged.text);
    if (status == ALDER_OK)
        status = salvage_overwrite(folder->database_path, rebuilt.text, err);
    bool renamed = status == ALDER_OK && keeps && salvage_rename(original.text, path_in(folder, kept_name).text);
    salvage_remove(rebuilt.text);
    if (status != ALDER_OK || !keeps)
        salvage_remove(original.text);
    owner_leave(entered);
    if (status != ALDER_OK)
        return error_wrap(err, status, "cannot rebuild the damaged database");
    describe(notes, &rebuild, renamed ? kept_name : keeps ? original_name : NULL);
    return ALDER_OK;
}
