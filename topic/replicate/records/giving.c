#include "topic/replicate/records/giving.h"

#include "topic/history/tables/record_sums.h"

enum {
    /* Records go on every link, so large ones, and many at once, are only announced. A neighbour fetches them once. */
    PUSH_SIZE_MAX = 16 << 10,
    PUSH_COUNT_MAX = 64,
    ANSWER_BYTES = 1 << 20,
    READ_COST_US = 4,
    READ_BURST_MS = 500,
};

static struct giving_link *link_of(const struct giving *giving, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, giving->annex);
}

static void add_record(struct message_list *list, const struct held_record *held)
{
    dag_write_bytes(&list->items, held->record.encoded);
    list->count++;
}

/* ---- Unasked ---- */

void giving_tell(struct giving *giving, const struct neighbour *neighbour)
{
    struct giving_link *link = link_of(giving, neighbour);
    if (link->told == history_state(giving->env->history)->last_record)
        return;
    const struct history_view *view = env_view(giving->env);
    if (view == NULL || link->told == view->state.last_record)
        return;
    struct message have = {.type = MESSAGE_HAVE_RECORDS};
    seal_sum_fingerprint(have.summary.digest, &view->state.records);
    neighbour_send(neighbour, &have);
    link->told = view->state.last_record;
    link->skipped = false;
}

static void push(struct giving *giving, const struct history_view *view, const struct neighbour *neighbour)
{
    struct giving_link *link = link_of(giving, neighbour);
    uint64_t *position = &taking_link(giving->taking, neighbour)->position, last = view->state.last_record;
    if (*position < last && (last - *position > PUSH_COUNT_MAX || !neighbour_has_room(neighbour, REPLICA_BULK))) {
        link->skipped = true;
        *position = last;
    }
    SCOPED_LIST struct message_list records = {0};
    struct alder_error err;
    for (struct held_record held; *position < last; *position = held.serial) {
        if (!env_check(giving->env, records_next(view, *position, &held, &err), &err)) {
            link->skipped = true;
            held.serial = last;
        } else if (held.record.encoded.len <= PUSH_SIZE_MAX) {
            add_record(&records, &held);
        } else {
            link->skipped = true;
        }
    }
    neighbour_send_any(neighbour, MESSAGE_RECORDS, &records);
    if (link->skipped && neighbour_has_room(neighbour, REPLICA_CONTROL))
        giving_tell(giving, neighbour);
}

void giving_meet(struct giving *giving, const struct neighbour *neighbour)
{
    const struct history_view *view = env_view(giving->env);
    if (view != NULL)
        taking_link(giving->taking, neighbour)->position = view->state.last_record;
    giving_tell(giving, neighbour);
}

static void give_facts(struct giving *giving, const struct history_view *view, const struct neighbour *depositor)
{
    struct giving_link *link = link_of(giving, depositor);
    if (link->told == view->state.last_record || !neighbour_has_room(depositor, REPLICA_BULK))
        return;
    struct peer_id user = peer_list_at(history_descriptor(giving->env->history)->readers.peers, 0);
    SCOPED_LIST struct message_list facts = {0};
    struct alder_error err;
    for (unsigned kind = RECORD_REVOCATION + 1; kind-- > RECORD_CERTIFICATE;) {
        struct held_record held = {.serial = link->facts_given[kind]};
        while (facts.count < RECORDS_PER_MESSAGE &&
               env_check(giving->env, records_next_of(view, kind, &user, &held, &err), &err)) {
            add_record(&facts, &held);
            link->facts_given[kind] = held.serial;
        }
    }
    neighbour_send_any(depositor, MESSAGE_RECORDS, &facts);
    if (facts.count < RECORDS_PER_MESSAGE)
        link->told = view->state.last_record;
    else
        env_wake(giving->env, 0);
}

/* ---- Answering ---- */

struct asked_branch {
    uint64_t branch;
    struct slice held; /* The CIDs that the asker has there. */
};

static struct asked_branch read_branch(struct dag_reader *reader, bool fetches)
{
    if (fetches)
        message_read_tuple(reader, 2);
    struct asked_branch asked = {.branch = dag_read_uint(reader)};
    if (fetches)
        asked.held = dag_read_bytes(reader);
    if (branch_depth(asked.branch) > (fetches ? BRANCH_DEPTH_MAX : BRANCH_DEPTH_MAX - 1) ||
        asked.held.len % CID_SIZE != 0 || asked.held.len > (size_t)BRANCH_HELD_MAX * CID_SIZE)
        dag_fail(reader, "that is no branch of records");
    return asked;
}

void giving_forget(struct giving *giving, const struct neighbour *neighbour)
{
    struct giving_link *link = link_of(giving, neighbour);
    message_list_free(&link->branches);
    link->question.round = link->branches.count = 0;
}

void giving_on_question(struct giving *giving, struct neighbour *from, const struct message *message,
                        struct dag_reader *items)
{
    giving_forget(giving, from);
    if (message->round == 0 || message->list.count > BRANCHES_PER_QUESTION)
        dag_fail(items, "a question needs a round, and at most %d branches", BRANCHES_PER_QUESTION);
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++)
        read_branch(items, message->type == MESSAGE_FETCH_RECORDS);
    if (items->status != ALDER_OK)
        return;
    struct giving_link *link = link_of(giving, from);
    buffer_append(&link->branches.items, message->list.items.data, message->list.items.len);
    if (link->branches.items.failed)
        return;
    link->branches.count = message->list.count;
    link->question =
        (struct record_question){message->round, message->type == MESSAGE_FETCH_RECORDS, message->summary.latest};
}

struct answering {
    const struct history_view *view;
    struct message_list list;
    struct seal_key through;
    uint64_t reads;
};

static enum alder_status describe(struct answering *answer, uint64_t branch, struct alder_error *err)
{
    dag_write_array(&answer->list.items, BRANCH_FANOUT);
    answer->list.count++;
    for (uint64_t child = branch * BRANCH_FANOUT; child < (branch + 1) * BRANCH_FANOUT; child++) {
        struct seal_sum sum;
        uint8_t fingerprint[FINGERPRINT_SIZE];
        TRY(record_sums_get(answer->view, child, &sum, err));
        seal_sum_fingerprint(fingerprint, &sum);
        dag_write_bytes(&answer->list.items, (struct slice){fingerprint, sum.count > 0 ? sizeof fingerprint : 0});
        answer->reads += 1 + (record_sums_is_cached(child) ? 0 : sum.count);
    }
    return ALDER_OK;
}

static bool is_among(struct slice cids, const struct cid *cid)
{
    for (size_t at = 0; at < cids.len; at += CID_SIZE)
        if (memcmp(cids.data + at, cid->bytes, CID_SIZE) == 0)
            return true;
    return false;
}

/* ALDER_END if the answer is full before the branch is done. */
static enum alder_status gather(struct answering *answer, struct asked_branch asked, struct alder_error *err)
{
    struct held_seal at;
    enum alder_status status;
    while ((status = record_sums_next(answer->view, asked.branch, &answer->through, &at, err)) == ALDER_OK) {
        if (answer->list.count == RECORDS_PER_MESSAGE || answer->list.items.len >= ANSWER_BYTES)
            return ALDER_END;
        answer->through = at.key;
        answer->reads++;
        if (is_among(asked.held, &at.key.cid))
            continue;
        struct held_record held;
        status = records_read(answer->view, at.arrival, &held, err);
        TRY(status == ALDER_END ? error_set(err, ALDER_CORRUPT, "a signed record is missing from the store") : status);
        add_record(&answer->list, &held);
    }
    return end_is_ok(status);
}

static void answer_question(struct giving *giving, const struct history_view *view, struct neighbour *asker)
{
    struct giving_link *link = link_of(giving, asker);
    bool fetches = link->question.fetches;
    struct message reply = {.type = fetches ? MESSAGE_RECORDS : MESSAGE_RECORD_SUMS, .round = link->question.round};
    if (reply.round == 0 || !env_due(giving->env, rate_ready_ms(&asker->sums, READ_BURST_MS)) ||
        !neighbour_has_room(asker, message_lane(reply.type)))
        return;
    struct answering answer = {view, .through = link->question.through};
    struct dag_reader reader = dag_reader_of(buffer_view(&link->branches.items), NULL);
    struct alder_error err;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; i < link->branches.count && status == ALDER_OK; i++) {
        struct asked_branch asked = read_branch(&reader, fetches);
        status = fetches ? gather(&answer, asked, &err) : describe(&answer, asked.branch, &err);
    }
    rate_spend(&asker->sums, giving->env->now.steady_ms, (answer.reads + link->branches.count) * READ_COST_US);
    reply.last = status == ALDER_OK;
    if (env_check(giving->env, end_is_ok(status), &err))
        neighbour_send_list(asker, reply, &answer.list);
    message_list_free(&answer.list);
    giving_forget(giving, asker);
}

void giving_tick(struct giving *giving)
{
    bool has_records = history_state(giving->env->history)->last_record > 0;
    FOR_EACH_PARTNER (partner, giving->neighbours) {
        const struct history_view *view =
            has_records || link_of(giving, partner)->question.round != 0 ? env_view(giving->env) : NULL;
        if (view == NULL)
            continue;
        if (partner->phase == NEIGHBOUR_DEPOSITING) {
            give_facts(giving, view, partner);
        } else {
            push(giving, view, partner);
            answer_question(giving, view, partner);
        }
    }
}
