/* The DHT's parts, each by itself. */
#include "tests/support/test.h"

#include "dht/lookup.h"
#include "dht/message.h"

#include <arpa/inet.h>

static struct address parse(const char *ip, uint16_t port)
{
    struct address address = {.port = port};
    uint8_t ipv4[4];
    if (inet_pton(AF_INET, ip, ipv4) == 1)
        return address_from_ipv4(ipv4, port);
    assert_int_equal(inet_pton(AF_INET6, ip, address.ip), 1);
    return address;
}

/* Its id starts with these two bytes, and its address is 10.0.first.second. */
static struct contact contact_of(uint8_t first, uint8_t second)
{
    return (struct contact){{{first, second}}, address_from_ipv4((uint8_t[]){10, 0, first, second}, 1)};
}

static void addresses_have_a_scope_and_survive_the_wire(void **state)
{
    (void)state;
    static const struct {
        const char *ip;
        enum address_scope scope;
    } cases[] = {
        {"127.0.0.1", ADDRESS_LOOPBACK},       {"::1", ADDRESS_LOOPBACK},      {"172.15.255.255", ADDRESS_PUBLIC},
        {"172.16.0.0", ADDRESS_PRIVATE},       {"172.32.0.0", ADDRESS_PUBLIC}, {"172.31.255.255", ADDRESS_PRIVATE},
        {"192.168.1.1", ADDRESS_PRIVATE},      {"fd00::1", ADDRESS_PRIVATE},   {"2001:db8::1", ADDRESS_PUBLIC},
        {"0.0.0.0", ADDRESS_UNUSABLE},         {"::", ADDRESS_UNUSABLE},       {"224.0.0.1", ADDRESS_UNUSABLE},
        {"255.255.255.255", ADDRESS_UNUSABLE}, {"fe80::1", ADDRESS_UNUSABLE},  {"ff02::1", ADDRESS_UNUSABLE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address = parse(cases[i].ip, 4817);
        if (address_scope(&address) != cases[i].scope)
            fail_msg("%s has scope %d", cases[i].ip, (int)address_scope(&address));
        struct buffer wire = {0};
        dht_write_address(&wire, &address);
        struct dag_reader reader = dag_reader_of(buffer_view(&wire), NULL);
        struct address read = dht_read_address(&reader);
        assert_true(dag_finish(&reader) == ALDER_OK && address_equal(&read, &address));
        buffer_free(&wire);
    }
    char text[ADDRESS_TEXT_SIZE];
    struct address ipv6 = parse("2001:db8::1", 80);
    assert_string_equal(address_to_text(text, &ipv6), "[2001:db8::1]:80");
}

static void a_full_bucket_keeps_its_contacts_and_a_restart_replaces_one(void **state)
{
    (void)state;
    struct routing_table table = {0};
    for (uint8_t i = 0; i <= (uint8_t)DHT_K; i++) {
        struct contact contact = contact_of(0x80, i);
        assert_int_equal(routing_add(&table, &contact, 1000U * i), i < DHT_K ? ROUTING_ADDED : ROUTING_FULL);
    }
    struct contact first = contact_of(0x80, 0);
    assert_int_equal(routing_add(&table, &first, 60000), ROUTING_KNOWN);
    assert_int_equal(routing_oldest(&table, &first.id)->contact.id.bytes[1], 1);

    first.id.bytes[0] = 0x40;
    assert_int_equal(routing_add(&table, &first, 0), ROUTING_ADDED);
    assert_int_equal(routing_bucket_size(&table, 0), DHT_K - 1);
    struct contact self = contact_of(0, 0);
    assert_int_equal(routing_add(&table, &self, 0), ROUTING_REFUSED);

    struct contact nearest[3];
    assert_int_equal(routing_nearest(&table, &(struct node_id){{0x80, 6}}, ADDRESS_PRIVATE, nearest, 3), 3);
    assert_true(nearest[0].id.bytes[1] == 6 && nearest[1].id.bytes[1] == 7 && nearest[2].id.bytes[1] == 4);
    assert_int_equal(routing_nearest(&table, &self.id, ADDRESS_PUBLIC, nearest, 3), 0);
    routing_free(&table);
}

static void a_public_subnet_gets_two_places_in_a_bucket(void **state)
{
    (void)state;
    static const struct {
        const char *ip;
        enum routing_result result;
    } cases[] = {
        {"203.0.113.1", ROUTING_ADDED},       {"203.0.113.2", ROUTING_ADDED},     {"203.0.113.3", ROUTING_REFUSED},
        {"198.51.100.3", ROUTING_ADDED},      {"2001:db8:0:1::1", ROUTING_ADDED}, {"2001:db8:0:2::1", ROUTING_ADDED},
        {"2001:db8:0:3::1", ROUTING_REFUSED}, {"2001:db8:1::1", ROUTING_ADDED},   {"127.0.0.1", ROUTING_ADDED},
        {"127.0.0.2", ROUTING_ADDED},         {"127.0.0.3", ROUTING_ADDED},
    };
    struct routing_table table = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct contact contact = {{{0x80, (uint8_t)i}}, parse(cases[i].ip, 1)};
        if (routing_add(&table, &contact, 0) != cases[i].result)
            fail_msg("%s", cases[i].ip);
    }
    routing_free(&table);
}

static void a_lookup_asks_three_at_a_time_and_passes_over_the_slow(void **state)
{
    (void)state;
    struct lookup lookup = {.width = 5};
    for (uint8_t i = 8; i > 0; i--) {
        struct contact contact = contact_of(i, 0);
        lookup_offer(&lookup, &contact, 1, false);
    }
    struct lookup_time time = {0, 10};
    for (uint8_t i = 1; i <= (uint8_t)LOOKUP_ALPHA; i++)
        assert_int_equal(lookup_next(&lookup, time)->contact.id.bytes[0], i);
    assert_null(lookup_next(&lookup, time));

    lookup.leads.items[0].state = lookup.leads.items[2].state = LEAD_ANSWERED;
    for (struct lead *next; (next = lookup_next(&lookup, time));)
        next->state = LEAD_ANSWERED;
    assert_false(lookup_is_done(&lookup, time));
    time.now_ms = lookup_deadline_ms(&lookup, time);
    assert_in_range(time.now_ms, 1, 1000);
    struct lead *stand_in = lookup_next(&lookup, time);
    assert_int_equal(stand_in->contact.id.bytes[0], 6);
    stand_in->state = LEAD_ANSWERED;
    assert_true(lookup_is_done(&lookup, time));
    assert_null(lookup_next_overdue(&lookup, LOOKUP_TIMEOUT_MS - 1));
    assert_int_equal(lookup_next_overdue(&lookup, LOOKUP_TIMEOUT_MS)->contact.id.bytes[0], 2);
    lookup_free(&lookup);
}

static void a_hopeful_lookup_asks_one_until_that_is_slow(void **state)
{
    (void)state;
    struct lookup lookup = {.width = 5, .hopeful = true};
    for (uint8_t i = 1; i <= 8; i++) {
        struct contact contact = contact_of(i, 0);
        lookup_offer(&lookup, &contact, 1, false);
    }
    struct lookup_time time = {0, 10};
    assert_int_equal(lookup_next(&lookup, time)->contact.id.bytes[0], 1);
    assert_null(lookup_next(&lookup, time));
    time.now_ms = lookup_deadline_ms(&lookup, time);
    for (uint8_t i = 0; i < (uint8_t)LOOKUP_ALPHA; i++)
        assert_int_equal(lookup_next(&lookup, time)->contact.id.bytes[0], 2 + i);
    assert_null(lookup_next(&lookup, time));
    lookup_free(&lookup);
}

static void a_lookups_rounds_count_the_questions_after_its_nearest_node_too(void **state)
{
    (void)state;
    struct lookup lookup = {.width = 2};
    for (uint8_t round = 1; round <= 3; round++) {
        struct contact farther = contact_of(round, 0);
        lookup_offer(&lookup, &farther, round, false);
        for (struct lead *next; (next = lookup_next(&lookup, (struct lookup_time){0}));)
            next->state = LEAD_ANSWERED;
    }
    assert_int_equal(lookup_rounds(&lookup), 2);
    lookup_free(&lookup);
}

static void a_lookup_ends_though_every_answer_names_a_nearer_node(void **state)
{
    (void)state;
    struct lookup lookup = {.width = DHT_K};
    size_t asked = 0;
    for (uint8_t i = UINT8_MAX; i > 0; i--) {
        struct contact nearer = contact_of(i, 0);
        lookup_offer(&lookup, &nearer, 1, false);
        for (struct lead *next; (next = lookup_next(&lookup, (struct lookup_time){0})); asked++)
            next->state = LEAD_ANSWERED;
    }
    assert_int_equal(asked, LOOKUP_LEADS_MAX);
    lookup_free(&lookup);
}

static void records_are_bounded_and_lapse(void **state)
{
    (void)state;
    struct random random;
    random_init_number(&random, 1);
    struct records records;
    records_init(&records, &random);
    struct node_id key = {{1}};
    for (uint8_t i = 0; i < 200; i++)
        records_put(&records, &key, &(struct record){RECORD_MEMBER, contact_of(1, i), i >= 100, .expires_ms = i});
    assert_true(records.count == 64 && records.tied_count == 32);
    struct contact tied = contact_of(1, 199);
    records_drop_node(&records, &tied.id, true);
    tied = contact_of(1, 198);
    records_update_node(&records, &tied, true);
    records_drop_node(&records, &tied.id, true);
    assert_true(records.count == 63 && records.tied_count == 30);
    records_expire(&records, 99);
    assert_int_equal(records.count, 31);

    static const uint8_t value[RECORD_DESCRIPTOR_MAX];
    for (size_t i = 0; i < 2 * (size_t)RECORDS_BYTES_MAX / sizeof value; i++) {
        random_fill(&random, &key, sizeof key);
        records_put(&records, &key, &(struct record){RECORD_DESCRIPTOR, .value = {value, sizeof value}});
    }
    assert_in_range(records.bytes, RECORDS_BYTES_MAX / 2, RECORDS_BYTES_MAX);
    records_expire(&records, 1000);
    assert_true(records.bytes == 0 && records.sets.count == 0);
    records_free(&records);
}

static void a_records_value_has_a_limit(void **state)
{
    (void)state;
    static const uint8_t value[RECORD_VALUE_MAX + 1];
    for (size_t over = 0; over <= 1; over++) {
        struct buffer record = {0};
        struct buffer wire = {0};
        dht_write_record(&record, &(struct record){RECORD_NAME, .value = {value, RECORD_VALUE_MAX + over}}, 0);
        struct dht_message message = {.type = DHT_STORE, .records = {1, buffer_view(&record)}};
        dht_message_write(&wire, &message);
        struct alder_error err;
        if (over)
            assert_fails(dht_message_decode(&message, buffer_view(&wire), &err), ALDER_MALFORMED, "more than 256");
        else
            assert_ok(dht_message_decode(&message, buffer_view(&wire), &err));
        buffer_free(&record);
        buffer_free(&wire);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_have_a_scope_and_survive_the_wire),
        cmocka_unit_test(a_full_bucket_keeps_its_contacts_and_a_restart_replaces_one),
        cmocka_unit_test(a_public_subnet_gets_two_places_in_a_bucket),
        cmocka_unit_test(a_lookup_asks_three_at_a_time_and_passes_over_the_slow),
        cmocka_unit_test(a_hopeful_lookup_asks_one_until_that_is_slow),
        cmocka_unit_test(a_lookups_rounds_count_the_questions_after_its_nearest_node_too),
        cmocka_unit_test(a_lookup_ends_though_every_answer_names_a_nearer_node),
        cmocka_unit_test(records_are_bounded_and_lapse),
        cmocka_unit_test(a_records_value_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
