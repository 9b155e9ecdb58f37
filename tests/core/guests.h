/* One real core, whose links the test holds. A guest is the other end of one, and says what it is told to about
 * circuits: as an end to the core's relay, or as a relay to the core's ends. */
#ifndef ALDER_TESTS_CORE_GUESTS_H
#define ALDER_TESTS_CORE_GUESTS_H

#include "core/core.h"
#include "core/parts.h"
#include "tests/support/test.h"

/* What the core has told a guest about one circuit. */
struct told {
    bool joined, closed;
    uint64_t scope, reason;
    uint64_t credit; /* Less what guest_send has used. */
    uint64_t unused;
    uint64_t byte_count;
    struct buffer bytes; /* Kept unless the guest discards them. */
};

struct guest_link {
    struct tunnel_keys keys;
    struct node_id id;
    bool open;
    bool discards;
    int64_t room; /* How many more bytes of circuits its link takes. */
    bool was_told_relays;
    struct map circuits; /* Number to struct told *. */
};

extern struct core *guests_core;
extern struct moment guests_now;
extern struct random guests_random;

#define GUESTS_TEST(function) cmocka_unit_test_teardown(function, guests_close)
/* Fills in all but the limits and switches. */
void guests_open(struct core_options options);
int guests_close(void **state);
/* Lets time pass, with keep-alives on every link. */
void guests_pass(uint64_t duration_ms);

/* A call from that IP, before any hello. It has the keys of `same`, unless that is NULL. */
struct guest_link *guest_call(const char *ip, const struct guest_link *same);
/* A link from that IP, after the hellos. */
struct guest_link *guest_link(const char *ip);
/* The same, with an id that makes the guest the end that chooses among connections. */
struct guest_link *guest_link_choosing(const char *ip);
/* Says that the link moves to the connection whose handshake has that hash. A call's is all zeros. */
void guest_begin_move(struct guest_link *guest, const uint8_t hash[WIRE_ID_SIZE]);
void guest_leave(struct guest_link *guest, enum alder_status status);
void guest_give_room(struct guest_link *guest, int64_t bytes);
struct told *guest_told(struct guest_link *guest, uint64_t number);
void guest_speak_raw(struct guest_link *guest, struct slice message);
void guest_speak(struct guest_link *guest, struct circuit_message message);
struct told *guest_open(struct guest_link *guest, uint64_t number, const struct guest_link *target);
/* Sends as many bytes as it has credit for, up to `most`, and gives how many. */
size_t guest_send(struct guest_link *guest, uint64_t number, size_t most, uint64_t wanted);

#endif
