#include "topic/replicate/sets/answers.h"

enum {
    ANSWER_BYTES = 1 << 20,
    READ_COST_US = 4,
    READ_BURST_MS = 500,
};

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
        dag_fail(reader, "that is no branch of a set");
    return asked;
}

void answers_forget(struct set_question *question)
{
    message_list_free(&question->branches);
    *question = (struct set_question){0};
}

void answers_note(struct set_question *question, const struct message *message, bool fetches, struct dag_reader *items)
{
    answers_forget(question);
    if (message->round == 0 || message->list.count > BRANCHES_PER_QUESTION)
        dag_fail(items, "a question needs a round, and at most %d branches", BRANCHES_PER_QUESTION);
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++)
        read_branch(items, fetches);
    if (items->status != ALDER_OK)
        return;
    *question =
        (struct set_question){message->round, fetches, message->summary.latest, .branches.count = message->list.count};
    buffer_append(&question->branches.items, message->list.items.data, message->list.items.len);
    if (question->branches.items.failed)
        answers_forget(question);
}

struct answering {
    const struct set *set;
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
        TRY(sum_tree_get(&answer->set->tree, child, &sum, err));
        seal_sum_fingerprint(fingerprint, &sum);
        dag_write_bytes(&answer->list.items, (struct slice){fingerprint, sum.count > 0 ? sizeof fingerprint : 0});
        answer->reads += 1 + (branch_depth(child) <= answer->set->tree.cached_depth ? 0 : sum.count);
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
    while ((status = sum_tree_next(&answer->set->tree, asked.branch, &answer->through, &at, err)) == ALDER_OK) {
        if (answer->list.count == MEMBERS_PER_ANSWER || answer->list.items.len >= ANSWER_BYTES)
            return ALDER_END;
        answer->through = at.key;
        answer->reads++;
        if (is_among(asked.held, &at.key.cid))
            continue;
        TRY(answer->set->write(answer->set, &at, &answer->list.items, err));
        answer->list.count++;
    }
    return end_is_ok(status);
}

void answers_give(struct set_question *question, const struct set *set, struct env *env, struct neighbour *asker,
                  enum message_type sums, enum message_type members)
{
    bool fetches = question->fetches;
    struct message reply = {.type = fetches ? members : sums, .round = question->round};
    if (reply.round == 0 || !env_due(env, rate_ready_ms(&asker->sums, READ_BURST_MS)) ||
        !neighbour_has_room(asker, message_lane(reply.type)))
        return;
    struct answering answer = {set, .through = question->through};
    struct dag_reader reader = dag_reader_of(buffer_view(&question->branches.items), NULL);
    struct alder_error err;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; i < question->branches.count && status == ALDER_OK; i++) {
        struct asked_branch asked = read_branch(&reader, fetches);
        status = fetches ? gather(&answer, asked, &err) : describe(&answer, asked.branch, &err);
    }
    rate_spend(&asker->sums, env->now.steady_ms, (answer.reads + question->branches.count) * READ_COST_US);
    reply.last = status == ALDER_OK;
    if (env_check(env, end_is_ok(status), &err))
        neighbour_send_list(asker, reply, &answer.list);
    message_list_free(&answer.list);
    answers_forget(question);
}
