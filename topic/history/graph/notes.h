/* Notes: the rows by which an event is recognised when it comes again. They cover the copies of a request, twins (see
 * below), publish keys, the outcome of each (session, sequence), and deletions. A note belongs to one seal, and is
 * deleted with it. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_NOTES_H
#define ALDER_TOPIC_HISTORY_GRAPH_NOTES_H

#include "topic/history/graph/writer.h"

struct note {
    enum section section;   /* SECTION_COPIES, _CLAIMS, _TWINS, _KEYS, _OUTCOMES or _DELETIONS. */
    size_t index;           /* Of the event, or the first of an outcome's. */
    struct cid id;          /* A request's id, or the hash of a key or uuid. */
    struct content_tag tag; /* A key's. */
    uint64_t session;
    uint64_t sequence;
    size_t count;          /* An outcome covers events and sequences that both run on by one. */
    struct slice deletion; /* Encoded, and borrowed. */
};

/* Zeroed is empty; free() releases the items. */
typedef ARRAY_OF(struct note) note_list;

/* Adds a note for each of the seal's deletions whose signature holds, and whose deleter the descriptor that it names
 * allows. */
enum alder_status notes_add_deletions(note_list *notes, const struct seal *seal, const struct descriptor *named,
                                      const struct verifier *verifier, struct alder_error *err);
/* Files the notes beside any that the record has, and sets its flags. The caller saves it. */
enum alder_status notes_write(struct history *h, struct seal_record *record, const note_list *notes,
                              struct dag_list events, struct alder_error *err);
/* Makes a row that the caller has written in the notes' table a note of the seal. The caller saves the record. */
enum alder_status notes_attach(struct history *h, struct seal_record *record, struct key row, struct alder_error *err);
enum alder_status notes_delete(struct history *h, const struct seal_record *record, struct alder_error *err);
/* Moves a seal's publish keys and outcomes to the copy that carries it, which outlasts it. */
enum alder_status notes_hand_on(struct history *h, uint64_t from, uint64_t to, struct alder_error *err);
/* Files a note that a rebuild salvaged, under the seal that has its arrival here. ALDER_END if the note fits no seal,
 * or the rebuild has derived it again from the seal's events. */
enum alder_status notes_restore(struct history *h, struct store_row note, struct alder_error *err);
/* ALDER_CORRUPT if a publish key is on no seal; or, if thorough, names an event that its seal does not list. */
enum alder_status notes_audit_keys(const struct history_view *view, bool thorough, struct alder_error *err);

/* An event that a note is on: a copy of a request, a twin, or what an earlier publication made. */
struct copy {
    uint64_t arrival;
    size_t index;
    struct cid event;
};

/* The event that was published as (session, sequence), or ALDER_END. */
enum alder_status notes_find_outcome(const struct history_view *view, uint64_t session, uint64_t sequence,
                                     struct copy *out, struct alder_error *err);
/* The greatest sequence that has an outcome, plus one; 0 if none has. */
enum alder_status notes_end_of_session(const struct history_view *view, uint64_t session, uint64_t *end,
                                       struct alder_error *err);

/* Moves *copy, zeroed at first, to the next by arrival that SECTION_COPIES, _CLAIMS or _TWINS has under that id. */
enum alder_status notes_next_copy(const struct history_view *view, enum section section, const struct cid *id,
                                  struct copy *copy, struct alder_error *err);
/* The same in either direction. */
enum alder_status notes_step_copy(const struct history_view *view, enum section section, const struct cid *id,
                                  enum store_seek seek, struct copy *copy, struct alder_error *err);

/* The valid requests of one seal, in its order. */
struct record_requests {
    size_t count;
    struct cid ids[SEAL_EVENTS_MAX];
    uint8_t indexes[SEAL_EVENTS_MAX];
};

enum alder_status notes_read_requests(const struct history_view *view, uint64_t arrival, struct record_requests *out,
                                      struct alder_error *err);

/* For a seal that loses those events, or with NULL all: erases the copies that their author keeps of its requests. */
enum alder_status notes_erase_requests(struct history *h, const struct seal_record *record,
                                       const struct event_set *events, struct alder_error *err);

/* Twins are events of a topic with the same messageUuid header, whoever published them: a client that retries on
 * another node makes one. Twins stay in the replay like any event, and are only found here. Notes are made only for
 * events that expire, as those of the streams API do, so that other seals need not be decoded twice. */

#define TWINS_HEADER "messageUuid"

/* Only this many events of a uuid are looked at, so that a publisher that always uses one cannot slow every reader. */
enum { TWINS_MAX = 16 };

/* The events of one uuid that stand and have not expired, by arrival. */
struct twins {
    size_t count;
    struct copy items[TWINS_MAX];
};

/* Adds a note for each event of the seal that has a uuid which this node can read. */
enum alder_status twins_note(note_list *notes, struct history *h, const struct descriptor *named,
                             struct dag_list bodies, const struct event_set *invalid, struct alder_error *err);
enum alder_status twins_find(struct twins *out, const struct history_view *view, struct slice uuid, uint64_t now_ms,
                             struct alder_error *err);

#endif
