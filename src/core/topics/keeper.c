#include "core/topics/keeper.h"

#include "core/topics/keep.h"
#include "topic/history/retention/releasing.h"
#include "topic/history/tables/outdated.h"

enum { QUIET_MS = 60 * 60 * 1000 };

static const char *const reason_texts[KEEP_REFUSAL_COUNT] = {
    [KEEP_NO_KEEPER] = "does not keep this topic: it keeps nothing for others",
    [KEEP_NO_ROOM] = "does not keep this topic: it has no room for another topic",
    [KEEP_FULL] = "is full, and takes no more of this topic for now; the rest stays here, and follows once it has room",
    [KEEP_TOO_LARGE] = "cannot take the rest of this topic: one event is larger than its whole quota",
    [KEEP_NOT_LISTED] = "does not keep this topic: it keeps only for the identities that its operator has named",
    [KEEP_OUTDATED] = "does not keep this topic: its rules need a newer alder than the keeper runs",
};

enum alder_status keeper_receive_refusal(struct topic *topic, const struct remote *from, struct dag_reader *message)
{
    uint64_t reason = dag_read_uint(message);
    TRY(dag_finish(message));
    if (topic && from->keeper && (reason == KEEP_FULL || reason == KEEP_TOO_LARGE))
        replica_keeper_full(topic_touch(topic), &from->peer.contact.id, topic->driver->now);
    if (!topic || !topic->joined || !from->keeper || topic->driver->now.steady_ms < topic->quiet_on_keepers_ms)
        return ALDER_OK;
    topic->quiet_on_keepers_ms = topic->driver->now.steady_ms + QUIET_MS;
    char text[ADDRESS_TEXT_SIZE];
    driver_notify(topic->driver, CORE_NOTICE_KEEPER, &topic->id, "the keeper at %s %s",
                  address_to_text(text, &from->connection->address),
                  reason < KEEP_REFUSAL_COUNT ? reason_texts[reason]
                                              : "does not keep this topic, for a reason unknown to this release");
    return ALDER_OK;
}

/* Room for seals, requests and files. */

static const struct kept_topic *count_afresh(struct topics *topics, const struct cid *id)
{
    const struct topic *topic = topics_find(topics, id);
    if (topic)
        kept_count_awake(topics->kept, topic);
    return kept_find(topics->kept, id);
}

static bool takes(void *context, const struct cid *id, uint64_t bytes, bool has_events)
{
    struct topics *topics = context;
    const struct kept_topic *kept = count_afresh(topics, id);
    return !kept || kept_takes(topics->kept, kept, bytes, has_events);
}

static uint64_t left_bytes(void *context, const struct cid *id)
{
    const struct topics *topics = context;
    if (!takes(context, id, 0, true))
        return 0;
    return kept_find(topics->kept, id) ? kept_free_bytes(topics->kept) : UINT64_MAX;
}

static enum alder_status check_file(void *context, const struct cid *id, uint64_t bytes, struct alder_error *err)
{
    struct topics *topics = context;
    struct kept *books = topics->kept;
    const struct kept_topic *kept = count_afresh(topics, id);
    if (kept && kept_takes_file(books, kept, bytes))
        return ALDER_OK;
    if (topics->driver->now.steady_ms >= books->quiet_on_files_ms) {
        books->quiet_on_files_ms = topics->driver->now.steady_ms + QUIET_MS;
        driver_notify(topics->driver, CORE_NOTICE_KEEPER, id,
                      "this keeper has no room for a file of this topic, which stays with its sender; a larger --keep "
                      "gives it more room");
    }
    if (kept && bytes > kept_file_bytes_max(books))
        return error_set(err, ALDER_LIMIT,
                         "the file is larger than the part of the keeper's quota that files may take");
    return error_set(err, ALDER_BUSY, "the keeper has no room for the file");
}

/* Has the topics that wait for room fetch again, as many as the room is likely to do for. */
static void resume_waiting(struct keeper *keeper)
{
    struct topics *topics = keeper->topics;
    uint64_t promised_bytes = 0;
    for (size_t i = topics->ports.waiting.count; i-- > 0;) {
        struct cid id = *(const struct cid *)map_key_at(&topics->ports.waiting, i);
        uint64_t bytes = *(const uint64_t *)map_value_at(&topics->ports.waiting, i);
        struct topic *topic = topics_find(topics, &id);
        const struct kept_topic *kept = kept_find(topics->kept, &id);
        if (topic && kept && !kept_takes(topics->kept, kept, promised_bytes + bytes, true))
            continue;
        map_remove(&topics->ports.waiting, &id);
        if (topic) {
            promised_bytes += bytes;
            replica_room_gained(topic_touch(topic), keeper->driver->now);
        }
    }
}

/* Taking topics. */

static bool is_served(const struct core_options *options, const struct peer_id *asker)
{
    for (size_t i = 0; i < options->keep_for_count; i++)
        if (peer_id_equal(&options->keep_for[i], asker))
            return true;
    return options->keep_for_count == 0;
}

static bool keeps_already(const struct topics *topics, const struct cid *id)
{
    const struct topic *topic = topics_find(topics, id);
    return topic ? topic->kept : kept_find(topics->kept, id) != NULL;
}

/* A long history would use the room up on what its readers have had for years. */
static void choose_start(struct keeper *keeper, struct topic *topic, const struct keep_request *request)
{
    if (topic->for_others && request->start_clock != 0 &&
        request->earlier_bytes > kept_share_bytes(keeper->topics->kept) / 2 &&
        history_start_at(topic_history(topic), request->start_clock, keeper->driver->now, NULL) == ALDER_OK)
        replica_history_written(topic_touch(topic), keeper->driver->now);
}

/* KEEP_REFUSAL_COUNT if it is kept. */
static enum keep_refusal keep(struct keeper *keeper, const struct peer_id *owner, const char *name,
                              const struct keep_request *request)
{
    const struct core_options *options = &keeper->driver->options;
    struct topics *topics = keeper->topics;
    if (options->keep_bytes == 0)
        return KEEP_NO_KEEPER;
    struct cid id = topic_id_of(owner, name);
    struct peer_id asker = keep_request_giver(request, keeper->driver, topics->replicas->histories, &id);
    bool served = is_served(options, &asker), known = keeps_already(topics, &id);
    if (!served && !known)
        return KEEP_NOT_LISTED;
    struct topic *topic = topics_find(topics, &id);
    if (!topic && outdated_check_topic(overlay_view(topics->kept->overlay), &id, NULL) == ALDER_UNSUPPORTED)
        return KEEP_OUTDATED;
    /* Anyone may write to an open topic, so the asker is not charged for one. */
    bool is_open = peer_id_is_none(owner) && name_split(name).kind == NAME_PLAIN;
    if ((!topic && !known && !kept_takes_topic(topics->kept, is_open ? &(struct peer_id){{0}} : &asker)) ||
        dormancy_wake(&topic, &keeper->dormancy, owner, name) != ALDER_OK)
        return KEEP_NO_ROOM;
    if (served) {
        kept_offer_payer(topics->kept, topic, &asker);
        choose_start(keeper, topic, request);
    }
    replica_add_mandate(topic_touch(topic), request->mandate, keeper->driver->now);
    return KEEP_REFUSAL_COUNT;
}

enum alder_status keeper_receive(struct keeper *keeper, struct remote *from, const struct peer_id *owner,
                                 struct dag_reader *message)
{
    struct keep_request request = {0};
    struct topic_name name;
    TRY(keep_request_read(&request, message));
    TRY(name_decode(&name, request.name, NULL));
    TRY(name_check_owner(name.text, owner, NULL));
    struct cid id = topic_id_of(owner, name.text);
    enum keep_refusal refusal = keep(keeper, owner, name.text, &request);
    if (refusal != KEEP_REFUSAL_COUNT)
        keep_refuse(keeper->topics->ports.links, from, &id, refusal);
    return ALDER_OK;
}

void keeper_preview(struct keeper *keeper, const struct cid *id, struct slice message)
{
    if (keeper->driver->options.keep_bytes > 0 && replica_message_opens(message))
        dormancy_wake_id(&keeper->dormancy, id);
}

/* Upkeep. */

void keeper_init(struct keeper *keeper, struct topics *topics)
{
    struct history_node *histories = topics->replicas->histories;
    *keeper = (struct keeper){
        .driver = topics->driver,
        .topics = topics,
        .dormancy = {.topics = topics, .requests_ms = topics->driver->now.steady_ms + DORMANCY_FIRST_VISIT_MS},
        .room = {.topics = topics, .leases = {.driver = topics->driver, .histories = histories}},
    };
    histories->keeper_room = (struct keeper_room){takes, left_bytes, check_file, topics};
}

void keeper_free(struct keeper *keeper)
{
    leases_free(&keeper->room.leases);
}

void keeper_tick(struct keeper *keeper)
{
    dormancy_tick(&keeper->dormancy);
    room_tick(&keeper->room);
    if (keeper->topics->kept->gained_room)
        resume_waiting(keeper);
    keeper->topics->kept->gained_room = false;
}

uint64_t keeper_deadline_ms(const struct keeper *keeper)
{
    return min_u64(dormancy_deadline_ms(&keeper->dormancy), room_deadline_ms(&keeper->room));
}

void keeper_on_commit_failed(struct keeper *keeper)
{
    struct kept *kept = keeper->topics->kept;
    for (size_t i = kept->topics.count; i-- > 0;) {
        struct cid id = *(const struct cid *)map_key_at(&kept->topics, i);
        const struct kept_topic *topic = map_value_at(&kept->topics, i);
        if (topic->counted_batch > overlay_committed_serial(kept->overlay) && !topics_find(keeper->topics, &id))
            kept_recount(kept, &id);
    }
    room_on_commit_failed(&keeper->room);
}
