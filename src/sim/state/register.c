#include "sim/state/register.h"

#include <stdio.h>

#include "sim/story/plans.h"

enum { UNSET_ONE_IN = 6, EXPIRING_ONE_IN = 6 };

struct subject_name {
    char text[16];
};

static struct subject_name name_of(size_t subject)
{
    struct subject_name name;
    snprintf(name.text, sizeof name.text, "price/%u", (unsigned)subject);
    return name;
}

void register_free(struct value_register *book)
{
    free(book->writes.items);
    free(book->best.items);
}

struct sim_write *register_find(const struct value_register *book, const struct cid *cid)
{
    for (size_t i = 0; i < book->writes.count && !cid_is_none(cid); i++)
        if (cid_equal(&book->writes.items[i].cid, cid))
            return &book->writes.items[i];
    return NULL;
}

struct cid register_read(const struct value_register *book, const struct player *reader, size_t subject)
{
    SCOPED(topic_keys_free) struct topic_keys opened = {0};
    struct stage *stage = book->troupe->stage;
    struct history_view view;
    struct slot_row row;
    if (!troupe_view(book->troupe, reader, &view))
        return (struct cid){{0}};
    enum alder_status status = values_find(&(struct key_holder){&opened, &view, &reader->node->keyring},
                                           slice_from_text(name_of(subject).text), &row, &stage->err);
    stage_check(stage, end_is_ok(status));
    bool has_value = status == ALDER_OK && slot_has_value(&row, cluster_moment(reader->node).steady_ms);
    return has_value ? row.holder.rank.cid : (struct cid){{0}};
}

/* ---- What users do ---- */

/* Dave is removed, and the phone revoked. */
static bool signs_for_good(enum role role)
{
    return role != ROLE_DAVE && role != ROLE_PHONE && role != ROLE_OLD_PHONE && role != ROLE_ROOT_COPY;
}

/* A node may refuse: it can lack the rules, or have lost the right. */
static void submit(struct value_register *book, const struct player *player, struct replica_publish publish)
{
    struct replica *replica = troupe_replica(book->troupe, player);
    publish.author = &player->node->identity;
    if (replica != NULL)
        replica_publish(replica, &publish, cluster_moment(player->node), NULL);
}

void register_write(struct value_register *book, const struct player *writer, size_t subject)
{
    static const uint8_t filler[STORY_SIZE_MAX];
    struct stage *stage = book->troupe->stage;
    struct sim_write write = {
        subject,
        writer->role,
        random_below(stage->random, UNSET_ONE_IN) == 0 ? WRITE_UNSET : WRITE_SET,
        .expires = stage->plan->ttl_ms != 0 && random_below(stage->random, EXPIRING_ONE_IN) == 0,
        .seen = register_read(book, writer, subject),
        .is_request = troupe_only_requests(book->troupe, writer->peer),
        .is_forged = writer->role == ROLE_OLD_PHONE || writer->role == ROLE_ROOT_COPY,
    };
    if (!STAGE_APPEND(stage, &book->writes, write))
        return;
    struct subject_name name = name_of(subject);
    struct draft draft = {.payload = {filler, write.kind == WRITE_SET ? (size_t)stage->plan->size_bytes : 0},
                          .subject = slice_from_text(name.text),
                          .write = write.kind};
    submit(book, writer,
           (struct replica_publish){
               .ticket = book->writes.count, .draft = &draft, .ttl_ms = write.expires ? stage->plan->ttl_ms : 0});
}

void register_delete(struct value_register *book, const struct player *deleter)
{
    const struct troupe *troupe = book->troupe;
    struct cid target = register_read(book, deleter, (size_t)random_below(troupe->stage->random, REGISTER_SUBJECTS));
    struct sim_write *write = register_find(book, &target);
    if (write == NULL || (deleter->peer > ROLE_BEN && troupe->players[write->writer].peer != deleter->peer))
        return;
    /* Once another has set out to delete it, a tombstone may be that one's. */
    write->has_safe_deleter = !write->has_deleter && signs_for_good(deleter->role) && !write->is_request;
    write->has_deleter = true;
    book->deletions++;
    submit(book, deleter, (struct replica_publish){.draft = &(struct draft){.deletes = target}});
}

void register_result(struct value_register *book, const struct replica_result *result)
{
    if (result->kind == REPLICA_PUBLISHED && result->ticket > 0)
        book->writes.items[result->ticket - 1].cid = *result->cid;
}

/* ---- Observing ---- */

static void note_safe(struct value_register *book, struct sim_write *write, const struct slot_row *row)
{
    write->is_safe = true;
    for (struct best_write *best = book->best.items; best < book->best.items + book->best.count; best++) {
        if (!value_slot_equal(&best->slot, &row->slot))
            continue;
        if (write_rank_compare(&row->holder.rank, &best->rank) > 0)
            best->rank = row->holder.rank;
        return;
    }
    STAGE_APPEND(book->troupe->stage, &book->best, ((struct best_write){row->slot, row->holder.rank}));
}

/* A request is stamped by whoever seals it, and more than one may. */
static void observe(struct value_register *book, const struct history_view *view, enum role trusted)
{
    struct slot_row row;
    for (enum alder_status status = value_slots_seek(view, STORE_AT_OR_AFTER, (struct value_slot){{0}}, &row, NULL);
         status == ALDER_OK; status = value_slots_seek(view, STORE_AFTER, row.slot, &row, NULL)) {
        struct sim_write *write = register_find(book, &row.holder.rank.cid);
        if (write == NULL || write->is_request)
            continue;
        write->is_deleted |= row.holding == HOLDING_DELETED && write->has_safe_deleter;
        if (signs_for_good(write->writer) || write->writer == trusted)
            note_safe(book, write, &row);
    }
}

void register_observe(struct value_register *book)
{
    static const enum role lasting[] = {ROLE_OWNER, ROLE_ANN, ROLE_CAROL};
    for (size_t i = 0; i < sizeof lasting / sizeof *lasting; i++) {
        struct history_view view;
        if (!troupe_view(book->troupe, &book->troupe->players[lasting[i]], &view) ||
            view.state.values.changes == book->observed[lasting[i]])
            continue;
        book->observed[lasting[i]] = view.state.values.changes;
        observe(book, &view, ROLE_COUNT);
    }
}

void register_trust(struct value_register *book, const struct player *remover, enum role signer)
{
    struct history_view view;
    if (troupe_view(book->troupe, remover, &view))
        observe(book, &view, signer);
}
