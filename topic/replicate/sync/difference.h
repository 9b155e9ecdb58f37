/* What one neighbour may have and this node lacks, as ranges in replay order. Comparing narrows them until each is
 * known to be wanted; those at the front are then fetched, which brings ancestors first. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_DIFFERENCE_H
#define ALDER_TOPIC_REPLICATE_SYNC_DIFFERENCE_H

#include "topic/replicate/sync/intake.h"

enum {
    COMPARE_RANGES_MAX = 16,
    FETCH_RANGES_MAX = 256,
    RANGE_KEYS_MAX = 24, /* A range with no more seals than this is listed, and a larger one is split. */
    RANGE_PARTS_MAX = 8,
};

/* How a RANGES message answers for one range. */
enum range_answer { RANGE_NOTHING_NEW, RANGE_KEYS, RANGE_PARTS };

struct doubtful_range {
    struct key_range range;
    enum { RANGE_UNCOMPARED, RANGE_ASKED, RANGE_WANTED } state;
    uint64_t lacking; /* At least this many seals, by the neighbour's word. */
};

/* Zeroed is empty. */
struct difference {
    ARRAY_OF(struct doubtful_range) ranges;
};

/* Doubts everything from `floor` on. */
enum alder_status difference_start(struct difference *difference, const struct seal_key *floor,
                                   const struct seal_key *latest, struct alder_error *err);
void difference_free(struct difference *difference);
/* The items of the next COMPARE; none if it is time to fetch. */
enum alder_status difference_write_compare(struct difference *difference, const struct history_view *view,
                                           struct message_list *out, struct alder_error *err);
/* Takes in the answers to that. ALDER_MALFORMED and ALDER_LIMIT are the neighbour's doing. */
enum alder_status difference_read_answers(struct difference *difference, const struct intake *intake,
                                          const struct history_view *view, struct dag_list answers,
                                          struct alder_error *err);
/* The items of the next FETCH, which are doubted no longer. Returns how many seals they should bring. */
uint64_t difference_write_fetch(struct difference *difference, struct message_list *out);
uint64_t difference_lacking(const struct difference *difference);

#endif
