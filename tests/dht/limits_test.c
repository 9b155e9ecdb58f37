/* What a holder keeps under one key, and how large a descriptor it takes: both sides of each limit. */
#include "dht/message.h"
#include "tests/support/test.h"

static void a_key_holds_so_many_records_of_each_kind_and_drops_the_one_nearest_its_end(void **state)
{
    (void)state;
    static const struct {
        enum record_kind kind;
        bool tied;
        size_t limit;
    } cases[] = {{RECORD_MEMBER, false, 32},  {RECORD_MEMBER, true, 32},    {RECORD_PROVIDER, false, 64},
                 {RECORD_PROVIDER, true, 64}, {RECORD_WATCHER, false, 64},  {RECORD_WATCHER, true, 64},
                 {RECORD_NAME, false, 1024},  {RECORD_DESCRIPTOR, false, 1}};
    struct random random;
    random_init_number(&random, 1);
    struct records records;
    records_init(&records, &random);
    const struct node_id key = {{1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t before = records.count;
        struct record first = {0};
        for (size_t count = 1; count <= cases[i].limit + 1; count++) {
            struct record record = {.kind = cases[i].kind, .tied = cases[i].tied, .expires_ms = count};
            random_fill(&random, &record.contact.id, sizeof record.contact.id);
            first = count == 1 ? record : first;
            records_put(&records, &key, &record);
            assert_int_equal(records.count - before, count <= cases[i].limit ? count : cases[i].limit);
            const struct record *held = records_find(&records, &key, &first);
            assert_int_equal(held != NULL && held->expires_ms == 1, count <= cases[i].limit);
        }
    }
    records_free(&records);
}

static void a_descriptor_of_32_kib_travels_in_a_record(void **state)
{
    (void)state;
    static const uint8_t value[32768 + 1];
    for (size_t over = 0; over <= 1; over++) {
        struct buffer record = {0}, wire = {0};
        struct alder_error err;
        dht_write_record(&record, &(struct record){RECORD_DESCRIPTOR, .value = {value, 32768 + over}}, 0);
        struct dht_message message = {.type = DHT_STORE, .records = {1, buffer_view(&record)}};
        dht_message_write(&wire, &message);
        assert_int_equal(dht_message_decode(&message, buffer_view(&wire), &err), over ? ALDER_MALFORMED : ALDER_OK);
        buffer_free(&record);
        buffer_free(&wire);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_holds_so_many_records_of_each_kind_and_drops_the_one_nearest_its_end),
        cmocka_unit_test(a_descriptor_of_32_kib_travels_in_a_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
