/* The bytes of topic messages and refusals. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/memory_store.h"
#include "tests/support/test.h"
#include "topic/replicate/replica.h"
#include "topic/replicate/requests/refusal.h"
#include "topic/replicate/sync/difference.h"

#define KEY_40 "01010101010101010101010101010101010101010101010101010101010101010101010101010101"

static struct alder_error err;

/* That SPEC.md has these bytes in a block that is fenced as "hex NAME". */
static void assert_encodes_as(const struct message *message, const char *name)
{
    struct buffer bytes = {0};
    message_write_head(&bytes, message);
    buffer_append(&bytes, message->list.items.data, message->list.items.len);
    char hex[128], block[200], path[4200];
    snprintf(block, sizeof block, "```hex %s\n%s\n", name, sodium_bin2hex(hex, sizeof hex, bytes.data, bytes.len));
    snprintf(path, sizeof path, "%s/SPEC.md", getenv("ALDER_SOURCE") != NULL ? getenv("ALDER_SOURCE") : ".");
    struct buffer spec = test_read_file(path);
    if (memmem(spec.data, spec.len, block, strlen(block)) == NULL)
        fail_msg("SPEC.md lacks %s", block);
    buffer_free(&spec);
    buffer_free(&bytes);
}

static void the_worked_messages_are_what_alder_writes(void **state)
{
    (void)state;
    struct message have = {.type = MESSAGE_HAVE, .summary.latest = {258, {{0xab}}}};
    memset(have.summary.digest, 0x11, FINGERPRINT_SIZE);
    assert_encodes_as(&have, "have");

    struct difference difference = {0};
    struct message_list questions = {0};
    struct random random;
    random_init_number(&random, 1);
    struct memory_store *store = memory_store_new(NULL, &random);
    struct history_view nothing = {.store = memory_store_view(store)};
    assert_ok(difference_start(&difference, &(struct seal_key){0}, &(struct seal_key){0}, &err));
    assert_ok(difference_write_compare(&difference, &nothing, &questions, &err));
    assert_encodes_as(&(struct message){.type = MESSAGE_COMPARE, .round = 1, .list = message_list_view(&questions)},
                      "compare");
    buffer_free(&questions.items);
    difference_free(&difference);
    memory_store_free(store);
}

static void decoding_names_the_fault_and_leaves_room_to_grow(void **state)
{
    (void)state;
    static const struct {
        const char *name, *hex;
        enum message_type type;
        const char *cause;
    } cases[] = {
        {"a later type", "82186300", MESSAGE_UNKNOWN, NULL},
        {"a later field", "82048101", MESSAGE_GRAFT, NULL},
        {"no type", "80", MESSAGE_UNKNOWN, "no type"},
        {"a field short", "821101", MESSAGE_SURVEY, "has 1 fields, expected 3"},
        {"a key of 40 bytes", "8409015828" KEY_40 "80", MESSAGE_FETCH, NULL},
        {"a key of 41 bytes", "8409015829" KEY_40 "0180", MESSAGE_FETCH, "key is 41 bytes"},
        {"bytes left over", "810400", MESSAGE_GRAFT, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer bytes = test_from_hex(cases[i].hex);
        struct message message;
        enum alder_status status = message_decode(&message, buffer_view(&bytes), &err);
        bool right = cases[i].cause == NULL ? status == ALDER_OK
                                            : status == ALDER_MALFORMED && strstr(err.message, cases[i].cause);
        if (!right || message.type != cases[i].type)
            fail_msg("%s: got status %d, \"%s\"", cases[i].name, (int)status, err.message);
        buffer_free(&bytes);
    }
}

static void a_node_that_is_no_member_says_so_and_starts_no_echo(void **state)
{
    (void)state;
    struct slice reply = replica_stranger_reply((struct slice){(const uint8_t[]){0x81, MESSAGE_JOIN}, 2});
    struct message message;
    assert_ok(message_decode(&message, reply, &err));
    assert_int_equal(message.type, MESSAGE_LEAVE);
    assert_int_equal(message.reason, LEAVE_NO_MEMBER);
    assert_int_equal(replica_stranger_reply(reply).len, 0);
}

static void a_refusal_is_signed_and_its_reason_cut_between_characters(void **state)
{
    (void)state;
    struct identity publisher;
    identity_from_seed(&publisher, (const uint8_t[IDENTITY_SEED_SIZE]){1});
    for (size_t plain = REFUSAL_REASON_MAX - 2; plain < REFUSAL_REASON_MAX; plain++) {
        char reason[REFUSAL_REASON_MAX + 2] = {0};
        memset(reason, 'n', plain);
        memcpy(reason + plain, "\xc3\xb6", 3);
        struct buffer bytes = {0};
        struct refusal refusal;
        assert_ok(refusal_encode(&bytes, &(struct cid){{1}}, &(struct cid){{2}}, reason, &publisher, &err));
        assert_ok(refusal_decode(&refusal, buffer_view(&bytes), &err));
        assert_int_equal(refusal.reason.len, plain + 2 <= REFUSAL_REASON_MAX ? plain + 2 : plain);
        assert_ok(refusal_verify(&refusal, buffer_view(&bytes), NULL, &err));
        bytes.data[refusal.reason.data - bytes.data] = 'y';
        assert_fails(refusal_verify(&refusal, buffer_view(&bytes), NULL, &err), ALDER_MALFORMED, "signature");
        buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_worked_messages_are_what_alder_writes),
        cmocka_unit_test(decoding_names_the_fault_and_leaves_room_to_grow),
        cmocka_unit_test(a_node_that_is_no_member_says_so_and_starts_no_echo),
        cmocka_unit_test(a_refusal_is_signed_and_its_reason_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
