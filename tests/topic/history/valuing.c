#include "tests/topic/history/valuing.h"

#include <stdio.h>
#include <stdlib.h>

enum { TEXT_SIZE = 2048 };

static struct alder_error err;

struct draft valuing_draft(const char *subject, const char *value)
{
    return (struct draft){slice_from_text(value), slice_from_text(subject), .write = value ? WRITE_SET : WRITE_UNSET};
}

struct cid valuing_write(struct party *party, enum person who, const char *subject, const char *value)
{
    struct publication publication = {.draft = valuing_draft(subject, value)};
    assert_ok(party_try_publish(party, who, &publication, 1, 0, &err));
    return publication.cid;
}

static enum alder_status find(struct party *party, const char *subject, struct slot_row *out)
{
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    struct history_view view = party_view(party);
    return values_find(&(struct key_holder){&keys, &view, &party->keyring}, slice_from_text(subject), out, &err);
}

struct slot_row valuing_row(struct party *party, const char *subject)
{
    struct slot_row row;
    assert_ok(find(party, subject, &row));
    return row;
}

const char *valuing_show(struct party *party, const struct slot_row *row)
{
    static char text[TEXT_SIZE];
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    SCOPED(buffer_free) struct buffer stored = {0}, plain = {0};
    struct history_view view = party_view(party);
    struct replay_item item;
    if (!slot_has_value(row, party->now.steady_ms))
        return "";
    assert_ok(values_read(&view, row, &stored, &item, NULL, &err));
    assert_ok(topic_keys_decrypt(&(struct key_holder){&keys, &view, &party->keyring}, NULL, &item.event, &plain, &err));
    assert_int_equal(event_write_kind(&item.event), WRITE_SET);
    snprintf(text, sizeof text, "%.*s=%.*s ", (int)item.event.subject.len, item.event.subject.data,
             (int)item.event.payload.len, item.event.payload.data);
    return text;
}

const char *valuing_get(struct party *party, const char *subject)
{
    static char text[TEXT_SIZE];
    struct slot_row row;
    enum alder_status status = find(party, subject, &row);
    assert_ok(end_is_ok(status));
    const char *value = status == ALDER_OK ? strchr(valuing_show(party, &row), '=') : NULL;
    snprintf(text, sizeof text, "%.*s", value ? (int)strlen(value) - 2 : 0, value ? value + 1 : "");
    return text;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

const char *valuing_all(struct party *party)
{
    static struct buffer text;
    SCOPED_ARRAY ARRAY_OF(char *) shown = {0};
    struct history_view view = party_view(party);
    struct values_listing listing;
    struct slot_row row;
    enum alder_status status;
    values_list_start(&listing, (struct slice){0});
    while ((status = values_list_next(&view, &listing, &row, &err)) == ALDER_OK)
        assert_ok(ARRAY_APPEND(&shown, strdup(valuing_show(party, &row)), &err));
    assert_ok(end_is_ok(status));
    if (shown.count > 0)
        qsort(shown.items, shown.count, sizeof *shown.items, compare_texts);
    buffer_clear(&text);
    for (size_t i = 0; i < shown.count; i++) {
        buffer_append_text(&text, shown.items[i]);
        free(shown.items[i]);
    }
    buffer_append_byte(&text, 0);
    return (const char *)text.data;
}

void valuing_retain_nothing(struct party *party)
{
    /* Seals that have only just come from a peer are spared for some seconds. */
    party->now.steady_ms += 10000;
    assert_ok(history_mark_shared(party->history, party_state(party)->last_arrival, &err));
    assert_ok(history_set_retention(party->history, (struct retention){.size_bytes = 1}, &err));
    party_settle(party);
}

bool valuing_store_has(struct party *party, const char *text)
{
    struct store *store = memory_store_view(party->memory);
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        struct store_row row;
        for (enum alder_status status = store_first(store, table, (struct slice){0}, &row, &err); status == ALDER_OK;
             status = store_next(store, table, 0, &row, &err))
            if (memmem(row.key.data, row.key.len, text, strlen(text)) ||
                (row.value.len > 0 && memmem(row.value.data, row.value.len, text, strlen(text))))
                return true;
    }
    return false;
}

void valuing_finish(struct party *party)
{
    assert_int_equal(party_verify(party, false).faults, 0);
    party_free(party);
}
