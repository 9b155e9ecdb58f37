#include "topic/replicate/files/exchange.h"

#include <stdlib.h>

#include "topic/replicate/files/handovers.h"
#include "topic/replicate/files/mirroring.h"
#include "topic/replicate/files/serving.h"

enum { INTRODUCTIONS_MAX = 3 };

/* What the parts keep about each trader. */
struct annexes {
    struct locating_link locating;
    struct serving_link serving;
    struct asks_link asks;
    struct handovers_link handovers;
};

struct exchange_parts {
    struct books books;
    struct traffic traffic;
    struct traders traders;
    struct words words;
    struct locating locating;
    struct parts parts;
    struct serving serving;
    struct asks asks;
    struct fetching fetching;
    struct mirroring mirroring;
    struct handovers handovers;
};

static void wire(struct exchange_parts *p, const struct file_exchange *exchange)
{
    struct env *env = exchange->env;
    struct books *books = &p->books;
    struct traders *traders = &p->traders;
    *books = (struct books){.env = env};
    p->traffic = (struct traffic){.env = env};
    *traders = (struct traders){env, exchange->neighbours, .annexes_size = sizeof(struct annexes)};
    p->words = (struct words){traders, exchange->holder};
    p->locating = (struct locating){env, traders, books, .annex = offsetof(struct annexes, locating)};
    p->parts = (struct parts){env, .traffic = &p->traffic};
    p->serving =
        (struct serving){env, traders, &p->traffic, books, &p->parts, .annex = offsetof(struct annexes, serving)};
    p->asks = (struct asks){env, traders, &p->traffic, &p->parts, .annex = offsetof(struct annexes, asks)};
    p->fetching = (struct fetching){env, books, &p->parts,
                                    .seeking = {env, &p->asks, &p->words, &p->locating, exchange->recruit}};
    p->mirroring = (struct mirroring){env, traders, books, .fetching = &p->fetching};
    p->handovers =
        (struct handovers){env, books, &p->words, exchange->pins, .annex = offsetof(struct annexes, handovers)};
}

/* NULL when memory runs out. */
static struct exchange_parts *open_parts(struct file_exchange *exchange)
{
    if (exchange->parts != NULL || (exchange->parts = malloc(sizeof *exchange->parts)) == NULL)
        return exchange->parts;
    wire(exchange->parts, exchange);
    FOR_EACH_NEIGHBOUR (neighbour, exchange->neighbours)
        file_exchange_meet(exchange, neighbour);
    return exchange->parts;
}

/* ---- Traders ---- */

/* Follows every call that can drop a trader, before any other part runs. */
static void part_with_gone(struct exchange_parts *p)
{
    for (struct trader *gone; (gone = traders_take_gone(&p->traders)) != NULL;) {
        parts_forget(&p->parts, gone);
        serving_forget(&p->serving, gone);
        asks_forget(&p->asks, gone);
        fetching_forget(&p->fetching, gone);
        handovers_forget(&p->handovers, gone);
        trader_free(gone);
    }
}

static void greet_new(struct exchange_parts *p)
{
    for (struct trader *trader; (trader = traders_take_met(&p->traders)) != NULL;) {
        fetching_meet(&p->fetching, trader);
        handovers_meet(&p->handovers, trader);
        if (trader->phase == TRADER_NEIGHBOUR)
            mirroring_meet(&p->mirroring);
    }
}

void file_exchange_close(struct file_exchange *exchange, const struct alder_error *cause)
{
    struct exchange_parts *p = exchange->parts;
    if (p == NULL)
        return;
    fetching_close(&p->fetching, cause);
    traders_end_all(&p->traders);
    part_with_gone(p);
    asks_close(&p->asks);
    traffic_close(&p->traffic);
    parts_note_disk(&p->parts, NULL);
    free(p->locating.recent.items);
    free(p->serving.handouts.items);
    free(p);
    exchange->parts = NULL;
}

void file_exchange_meet(struct file_exchange *exchange, const struct neighbour *neighbour)
{
    struct exchange_parts *p = exchange->parts;
    struct trader *trader = p != NULL ? traders_find(&p->traders, &neighbour->member.contact.id) : NULL;
    if (trader != NULL)
        trader->is_new = true;
}

void file_exchange_link_up(struct file_exchange *exchange, const struct node_id *node)
{
    if (exchange->parts != NULL)
        traders_link_up(&exchange->parts->traders, node);
}

void file_exchange_part(struct file_exchange *exchange, const struct node_id *node)
{
    if (exchange->parts == NULL)
        return;
    traders_lose(&exchange->parts->traders, node);
    part_with_gone(exchange->parts);
}

void file_exchange_review(struct file_exchange *exchange)
{
    if (exchange->parts == NULL)
        return;
    traders_review(&exchange->parts->traders);
    part_with_gone(exchange->parts);
}

/* ---- Messages ---- */

static void receive_words(struct exchange_parts *p, struct trader *from, const struct message *message,
                          struct dag_reader *items)
{
    if (message->list.count > WORDS_MAX)
        dag_fail(items, "it speaks of %zu files at once, at most %d are allowed", message->list.count, WORDS_MAX);
    SCOPED_LIST struct message_list answers = {0};
    for (size_t i = 0; i < message->list.count; i++) {
        struct word word = words_read(items);
        if (items->status != ALDER_OK)
            return;
        if (word.stance == STANCE_WHOLE)
            mirroring_note_holder(&p->mirroring, &word.file);
        fetching_on_word(&p->fetching, from, word, message->reason == WORDS_ANSWER);
        handovers_on_word(&p->handovers, from, message->holder, word);
        if (message->reason == WORDS_ASK)
            words_add(&answers, (struct word){word.file, fetching_stance(&p->fetching, &word.file)});
    }
    words_send(&p->words, from, WORDS_ANSWER, &answers);
}

static void receive_block(struct exchange_parts *p, struct trader *from, const struct message *message)
{
    struct alder_error cause;
    if (asks_on_block(&p->asks, from, message, &cause))
        return;
    error_wrap(&cause, ALDER_MALFORMED, "the file is not what its event says");
    fetching_fail(&p->fetching, &message->file, &cause);
}

/* A FOUND that answers no question names the other takers of a file. */
static void receive_takers(struct exchange_parts *p, struct trader *from, const struct message *message,
                           struct dag_reader *items)
{
    if (!fetching_seeks(&p->fetching, &message->file) || !asks_await(&p->asks, from, &message->file))
        return;
    for (size_t i = 0; i < min_size(message->list.count, INTRODUCTIONS_MAX); i++) {
        struct contact taker = neighbours_read_referral(&from->contact, items);
        if (items->status == ALDER_OK)
            traders_invite(&p->traders, from, taker);
    }
}

/* A part that finds fault with the items of the message's list fails the reader. */
static void receive_from_trader(struct exchange_parts *p, struct trader *from, const struct message *message)
{
    struct alder_error err;
    struct dag_reader items = dag_reader_of(message->list.items, &err);
    /* clang-format off */
    switch (message->type) {
    case MESSAGE_FILES:   receive_words(p, from, message, &items); break;
    case MESSAGE_ASK_MAP: serving_on_ask_map(&p->serving, from, message); break;
    case MESSAGE_MAP:     parts_on_map(&p->parts, from, message); break;
    case MESSAGE_GET:     serving_on_get(&p->serving, from, message, &items); break;
    case MESSAGE_BLOCK:   receive_block(p, from, message); break;
    case MESSAGE_DENY:    asks_on_deny(&p->asks, from, message); break;
    case MESSAGE_LOCATE:  locating_on_locate(&p->locating, from, message); break;
    case MESSAGE_FOUND:   if (message->serial != 0) locating_on_found(&p->locating, from, message, &items);
                          else receive_takers(p, from, message, &items);
                          break;
    default:              break;
    }
    /* clang-format on */
    if (items.status != ALDER_OK) {
        p->books.env->node->counters.messages_malformed++;
        traders_blame(&p->traders, from, err.message);
    }
}

void file_exchange_receive(struct file_exchange *exchange, const struct contact *from, const struct message *message)
{
    if (exchange->parts == NULL && message->type != MESSAGE_GUEST &&
        neighbours_find(exchange->neighbours, &from->id) == NULL)
        return;
    struct exchange_parts *p = open_parts(exchange);
    if (p == NULL)
        return;
    struct trader *trader = traders_find(&p->traders, &from->id);
    if (message->type == MESSAGE_GUEST)
        traders_on_guest(&p->traders, from, message);
    else if (trader != NULL)
        receive_from_trader(p, trader, message);
    part_with_gone(p);
}

/* ---- The disk and the clock ---- */

void file_exchange_end_job(struct replica_node *node, const struct block_job *job)
{
    traffic_end_job(&node->blocks, job);
}

/* A block was missing, or damaged, that the books may count as here. */
static void note_loss(struct exchange_parts *p, const struct block_job *job, const struct alder_error *cause)
{
    struct file_entry file;
    if (cause->status == ALDER_CORRUPT)
        env_notify(p->books.env, REPLICA_NOTICE_DAMAGE, "%s", cause->message);
    else if (cause->status != ALDER_NOT_FOUND || !books_find(&p->books, &job->file.id, &file) || !file.is_whole)
        return;
    fetching_recount(&p->fetching, &job->file);
    mirroring_meet(&p->mirroring);
}

void file_exchange_on_job(struct file_exchange *exchange, const struct block_job *job,
                          const struct block_outcome *outcome)
{
    struct exchange_parts *p = exchange->parts;
    if (p == NULL)
        return;
    uint32_t segment;
    if (job->kind == BLOCK_SYNC) {
        fetching_on_sync(&p->fetching, job, outcome);
    } else if (job->kind == BLOCK_WRITE) {
        if (asks_on_written(&p->asks, job, outcome, &segment)) {
            serving_note_gain(&p->serving, &job->file.id, segment);
            fetching_note_gain(&p->fetching, &job->file.id);
        }
    } else if (job->kind == BLOCK_READ || !parts_on_survey(&p->parts, job, outcome)) {
        serving_on_job(&p->serving, job, outcome);
    }
    if (job->kind == BLOCK_READ && outcome->cause != NULL)
        note_loss(p, job, outcome->cause);
    part_with_gone(p);
}

void file_exchange_commit_failed(struct file_exchange *exchange)
{
    struct exchange_parts *p = exchange->parts;
    if (p == NULL)
        return;
    p->books.has_recent = false;
    fetching_commit_failed(&p->fetching);
    FOR_EACH_TRADER (trader, &p->traders)
        handovers_meet(&p->handovers, trader);
}

void file_exchange_tick(struct file_exchange *exchange)
{
    bool has_files = history_state(exchange->env->history)->files.count > 0;
    struct exchange_parts *p = has_files ? open_parts(exchange) : exchange->parts;
    if (p == NULL)
        return;
    traders_tick(&p->traders);
    part_with_gone(p);
    greet_new(p);
    serving_tick(&p->serving);
    asks_tick(&p->asks);
    mirroring_tick(&p->mirroring);
    fetching_tick(&p->fetching);
    asks_pass_turns(&p->asks);
    parts_tick(&p->parts);
    handovers_tick(&p->handovers, p->serving.sent_ms);
}

/* ---- The application ---- */

enum alder_status file_exchange_want(struct file_exchange *exchange, const struct file_want *want,
                                     struct alder_error *err)
{
    struct exchange_parts *p = open_parts(exchange);
    return p != NULL ? fetching_want(&p->fetching, want, err) : error_no_memory(err);
}

void file_exchange_unwant(struct file_exchange *exchange, uint64_t ticket)
{
    if (exchange->parts != NULL)
        fetching_unwant(&exchange->parts->fetching, ticket);
}

size_t file_exchange_count_coming(const struct file_exchange *exchange)
{
    const struct exchange_parts *p = exchange->parts;
    if (p == NULL)
        return history_state(exchange->env->history)->files.lacking > 0;
    return max_size(fetching_count_coming(&p->fetching), mirroring_has_more(&p->mirroring));
}

size_t file_exchange_count_being_taken(const struct file_exchange *exchange)
{
    if (exchange->parts != NULL)
        return handovers_count_being_taken(&exchange->parts->handovers);
    const struct file_totals *totals = &history_state(exchange->env->history)->files;
    return totals->count > 0 && totals->only_here > 0;
}
