#include "core/topics/kept.h"

#include <stdlib.h>

#include "topic/history/retention/file_pins.h"
#include "topic/replicate/keeping/payer.h"
#include "topic/rules/policy.h"

enum {
    TOPICS_MAX = 1 << 20,
    /* Nothing pinned can be taken back, so fairness is decided on the way in. An account may add while it has pinned
     * less than the free room times ACCOUNT_SHARES / (1 + the number of accounts). */
    ACCOUNT_SHARES = 8,
    TOPIC_SHARES = 6, /* Less, so that one topic which has to wait leaves room for its account's others. */
    EVENTLESS_FACTOR = 2,
    ACCOUNTS_COUNTED_MAX = 31,
    EVENTS_ONLY_SHARE = 4, /* No file is taken that would leave less than this part of the quota free. */
    LAG_SHARE = 8,         /* Room is made after a seal is taken. That may fall behind by this part of the quota. */
};

static const struct peer_id nobody;

void kept_init(struct kept *kept, const struct driver *driver, struct overlay *overlay, struct interests *interests)
{
    *kept = (struct kept){.driver = driver, .overlay = overlay, .listings.interests = interests};
    map_init(&kept->topics, sizeof(struct cid), sizeof(struct kept_topic), driver->options.random);
    map_init(&kept->accounts, sizeof(struct peer_id), sizeof(struct account *), driver->options.random);
}

void kept_free(struct kept *kept)
{
    while (kept->topics.count > 0) {
        struct cid id = *(const struct cid *)map_key_at(&kept->topics, kept->topics.count - 1);
        kept_forget(kept, &id);
    }
    map_free(&kept->topics);
    map_free(&kept->accounts);
    free(kept->listings.called.items);
}

struct kept_topic *kept_find(const struct kept *kept, const struct cid *id)
{
    return kept->topics.count > 0 ? map_get(&kept->topics, id) : NULL;
}

/* Totals. */

static uint64_t loose_bytes(const struct kept_topic *topic)
{
    return topic->is_spent ? 0 : topic->bytes - topic->pinned_bytes;
}

static void set_counts(struct kept *kept, struct kept_topic *topic, uint64_t bytes, uint64_t pinned_bytes, bool spent)
{
    uint64_t loose_before = loose_bytes(topic);
    kept->gained_room |= bytes < topic->bytes || pinned_bytes < topic->pinned_bytes || (topic->is_spent && !spent);
    kept->bytes = kept->bytes - topic->bytes + bytes;
    kept->pinned_bytes = kept->pinned_bytes - topic->pinned_bytes + pinned_bytes;
    topic->account->pinned_bytes = topic->account->pinned_bytes - topic->pinned_bytes + pinned_bytes;
    topic->bytes = bytes;
    topic->pinned_bytes = pinned_bytes;
    topic->is_spent = spent;
    kept->loose_bytes = kept->loose_bytes - loose_before + loose_bytes(topic);
}

static void set_pinned_files(struct kept_topic *topic, uint64_t bytes)
{
    topic->account->pinned_file_bytes = topic->account->pinned_file_bytes - topic->pinned_file_bytes + bytes;
    topic->pinned_file_bytes = bytes;
}

void kept_mark_spent(struct kept *kept, struct kept_topic *topic)
{
    set_counts(kept, topic, topic->bytes, topic->pinned_bytes, true);
}

/* Accounts. */

static void leave_account(struct kept *kept, struct kept_topic *topic)
{
    struct account *account = topic->account;
    if (!account)
        return;
    account->pinned_bytes -= topic->pinned_bytes;
    account->pinned_file_bytes -= topic->pinned_file_bytes;
    if (--account->topics == 0) {
        map_remove(&kept->accounts, &account->id);
        free(account);
    }
}

/* False when memory runs out. */
static bool charge(struct kept *kept, struct kept_topic *topic, const struct peer_id *payer)
{
    struct account *account = map_object(&kept->accounts, payer);
    if (!account && !(account = map_add_object(&kept->accounts, payer, sizeof *account)))
        return false;
    account->id = *payer;
    account->topics++;
    account->pinned_bytes += topic->pinned_bytes;
    account->pinned_file_bytes += topic->pinned_file_bytes;
    leave_account(kept, topic);
    topic->account = account;
    kept->gained_room = true;
    return true;
}

/* What any stranger can fill is charged to nobody in particular. */
static bool is_open_to_all(const struct descriptor *descriptor)
{
    return descriptor && descriptor->readers.peers.count == 0 && descriptor->publishers.access == ACCESS_ANYONE;
}

static uint64_t pinned_by(const struct kept *kept, const struct peer_id *payer)
{
    const struct account *account = map_object(&kept->accounts, payer);
    return account ? account->pinned_bytes : 0;
}

void kept_offer_payer(struct kept *kept, const struct topic *awake, const struct peer_id *payer)
{
    struct kept_topic *topic = kept_find(kept, &awake->id);
    const struct descriptor *descriptor = history_descriptor(topic_history(awake));
    if (!topic || peer_id_is_none(payer) || peer_id_equal(payer, &topic->account->id) || is_open_to_all(descriptor))
        return;
    const struct peer_id *present = &topic->account->id;
    bool is_paid = !peer_id_is_none(present), may_read = !descriptor || policy_may_read(descriptor, payer);
    bool replaces_outsider = descriptor && may_read && !policy_may_read(descriptor, present);
    bool has_more_room = may_read && pinned_by(kept, payer) < topic->account->pinned_bytes - topic->pinned_bytes;
    if ((is_paid && !replaces_outsider && !has_more_room) || !charge(kept, topic, payer))
        return;
    payer_write(kept->overlay, history_state(topic_history(awake)), payer);
}

/* Counting. */

void kept_forget(struct kept *kept, const struct cid *id)
{
    struct kept_topic *topic = kept_find(kept, id);
    if (!topic)
        return;
    set_counts(kept, topic, 0, 0, false);
    leave_account(kept, topic);
    listing_close(topic->listing);
    map_remove(&kept->topics, id);
}

/* With the loose ones that pinned files hold back, or one file would let its topic fill the keeper at no charge. */
static uint64_t count_pinned_seals(struct kept_topic *topic, const struct history_view *view)
{
    const struct topic_state *state = &view->state;
    if (state->loose_bytes != topic->measured_loose_bytes || state->files.pinned_bytes != topic->pinned_file_bytes)
        history_measure_held_back(view, &topic->held_back_bytes, NULL);
    topic->measured_loose_bytes = state->loose_bytes;
    return state->bytes - min_u64(state->loose_bytes - topic->held_back_bytes, state->bytes);
}

/* NULL if the topic is not kept for others, or memory runs out. */
static struct kept_topic *count(struct kept *kept, const struct history_view *view, const struct descriptor *descriptor,
                                uint64_t request_bytes, bool is_awake)
{
    const struct topic_state *state = &view->state;
    if (!topic_state_is_for_others(state) || kept->driver->options.keep_bytes == 0) {
        kept_forget(kept, &state->id);
        return NULL;
    }
    struct kept_topic *topic = map_put(&kept->topics, &state->id);
    if (!topic)
        return NULL;
    if (!topic->account) {
        struct peer_id payer = payer_read(overlay_view(kept->overlay), state);
        if (!charge(kept, topic, &payer)) {
            map_remove(&kept->topics, &state->id);
            return NULL;
        }
    }
    if (is_open_to_all(descriptor) && !peer_id_is_none(&topic->account->id))
        charge(kept, topic, &nobody);
    uint64_t bytes = max_u64(topic_state_disk_bytes(state) + request_bytes, KEPT_BYTES_MIN);
    uint64_t pinned = count_pinned_seals(topic, view) + request_bytes + state->files.pinned_bytes;
    /* Signed records and values go only with the whole topic. */
    if (pinned > 0 || is_awake || state->released_arrival < state->record_arrival)
        pinned = max_u64(pinned + state->record_bytes + state->values.kept_bytes +
                             state->values.holders.count * VALUE_ROWS_BYTES,
                         KEPT_BYTES_MIN);
    uint64_t leased_from =
        state->released_arrival < topic_state_last_kept(state) ? state->released_arrival + 1 : UINT64_MAX;
    if (state->files.leased_from != 0)
        leased_from = min_u64(leased_from, state->files.leased_from);
    set_pinned_files(topic, state->files.pinned_bytes);
    if (bytes != topic->bytes || pinned != topic->pinned_bytes || leased_from != topic->leased_from)
        set_counts(kept, topic, bytes, pinned, false);
    topic->leased_from = leased_from;
    topic->has_requests = request_bytes > 0;
    topic->counted_batch = overlay_written_serial(kept->overlay);
    return topic;
}

void kept_count_awake(struct kept *kept, const struct topic *awake)
{
    const struct history *history = topic_history(awake);
    struct kept_topic *topic =
        count(kept, history_pending(history), history_descriptor(history), replica_request_bytes(awake->replica), true);
    if (topic) {
        listing_close(topic->listing);
        topic->listing = NULL;
    }
}

enum alder_status kept_count_dormant(struct kept *kept, const struct history_view *view, struct alder_error *err)
{
    const struct topic_state *state = &view->state;
    SCOPED_DESCRIPTOR struct descriptor *descriptor = NULL;
    uint64_t request_bytes;
    TRY(history_load_descriptor(&descriptor, view->store, &state->descriptor, err));
    TRY(replica_stored_request_bytes(view, &request_bytes, err));
    struct kept_topic *topic = count(kept, view, descriptor, request_bytes, false);
    if (!topic)
        return ALDER_OK;
    /* A reader may have another keeper, and a sender has to find an inbox's. */
    bool is_public = descriptor && descriptor->readers.peers.count == 0;
    bool is_sought = topic->pinned_bytes > 0 || is_public || (descriptor && descriptor->kind == NAME_INBOX);
    if (is_sought && !topic->listing) {
        topic->listing =
            listing_open(&kept->listings, state, is_public ? descriptor : NULL, kept->driver->now.steady_ms);
    } else if (!is_sought) {
        listing_close(topic->listing);
        topic->listing = NULL;
    }
    return ALDER_OK;
}

void kept_recount(struct kept *kept, const struct cid *id)
{
    struct history_view view;
    enum alder_status status = history_view_open(&view, overlay_view(kept->overlay), id, NULL);
    if (status == ALDER_OK && topic_state_is_for_others(&view.state))
        kept_count_dormant(kept, &view, NULL);
    else if (status == ALDER_OK || status == ALDER_NOT_FOUND)
        kept_forget(kept, id);
}

/* Room. */

uint64_t kept_free_bytes(const struct kept *kept)
{
    uint64_t quota = kept->driver->options.keep_bytes;
    return quota - min_u64(kept->bytes - kept->loose_bytes, quota);
}

static uint64_t share_divisor(const struct kept *kept)
{
    return 1 + min_u64(max_u64(kept->accounts.count, 1), ACCOUNTS_COUNTED_MAX);
}

uint64_t kept_share_bytes(const struct kept *kept)
{
    return kept_free_bytes(kept) / (share_divisor(kept) + TOPIC_SHARES) * TOPIC_SHARES;
}

static bool is_within(const struct kept *kept, uint64_t pinned_bytes, unsigned shares)
{
    return pinned_bytes / shares < kept_free_bytes(kept) / share_divisor(kept);
}

static uint64_t events_pinned_by(const struct account *account)
{
    return account ? account->pinned_bytes - account->pinned_file_bytes : 0;
}

bool kept_takes(const struct kept *kept, const struct kept_topic *topic, uint64_t bytes, bool has_events)
{
    uint64_t quota = kept->driver->options.keep_bytes;
    unsigned factor = has_events ? 1 : EVENTLESS_FACTOR;
    return bytes <= kept_free_bytes(kept) && kept->bytes - min_u64(kept->bytes, quota) <= quota / LAG_SHARE &&
           is_within(kept, events_pinned_by(topic->account), ACCOUNT_SHARES * factor) &&
           is_within(kept, topic->pinned_bytes - topic->pinned_file_bytes, TOPIC_SHARES * factor);
}

uint64_t kept_file_bytes_max(const struct kept *kept)
{
    uint64_t quota = kept->driver->options.keep_bytes;
    return quota - quota / EVENTS_ONLY_SHARE;
}

/* A file can be any part of the room, so the shares must hold once it is here. */
bool kept_takes_file(const struct kept *kept, const struct kept_topic *topic, uint64_t bytes)
{
    uint64_t left = kept_free_bytes(kept) - min_u64(bytes, kept_free_bytes(kept));
    return left >= kept->driver->options.keep_bytes / EVENTS_ONLY_SHARE &&
           (topic->account->pinned_bytes + bytes) / ACCOUNT_SHARES < left / share_divisor(kept) &&
           (topic->pinned_bytes + bytes) / TOPIC_SHARES < left / share_divisor(kept);
}

bool kept_takes_topic(const struct kept *kept, const struct peer_id *payer)
{
    return kept->topics.count < TOPICS_MAX && kept_free_bytes(kept) >= KEPT_BYTES_MIN &&
           is_within(kept, events_pinned_by(map_object(&kept->accounts, payer)), ACCOUNT_SHARES);
}
