/* What people type or paste: topic names, invite links, ids, keys, addresses, positions, sizes and times. Where there
 * is a writer too, what was read must survive being written and read again. Nothing here is looked up or dialled. */
#include "cli/text/values.h"
#include "net/endpoint.h"
#include "node/folder/secrets.h"
#include "node/read/position.h"
#include "node/topic_ref.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/samples.h"
#include "tests/support/test.h"

static struct alder_error err;

static bool try_name(struct slice text)
{
    struct topic_name name, again;
    if (name_decode(&again, text, &err) == ALDER_OK)
        assert(slice_equal(slice_from_text(again.text), text));
    if (name_normalize(&name, text, NULL, &err) != ALDER_OK)
        return false;
    MUST(name_decode(&again, slice_from_text(name.text), &err));
    struct topic_name typing;
    if (name_typing_of(&typing, name.text))
        assert(name_conversation_of(&again, typing.text) && strcmp(again.text, name.text) == 0);
    return true;
}

static bool try_invite(const char *text)
{
    struct topic_ref topic, again;
    struct text_list addresses = {0}, again_addresses = {0};
    struct buffer link = {0};
    bool valid = invite_recognize(text) && invite_read(&topic, &addresses, text, &err) == ALDER_OK;
    if (valid) {
        invite_write(&link, &topic, &addresses);
        MUST(invite_read(&again, &again_addresses, (char *)link.data, &err));
        assert(cid_equal(&topic.id, &again.id) && addresses.count == again_addresses.count);
    }
    buffer_free(&link);
    text_list_free(&addresses);
    text_list_free(&again_addresses);
    return valid;
}

static bool try_ids(struct slice text)
{
    struct cid cid, same_cid;
    struct peer_id peer, same_peer;
    if (cid_parse(&cid, text, &err) == ALDER_OK) {
        MUST(cid_parse(&same_cid, slice_from_text(cid_format(&cid).text), &err));
        assert(cid_equal(&cid, &same_cid));
        return true;
    }
    if (peer_id_parse(&peer, text, &err) == ALDER_OK) {
        MUST(peer_id_parse(&same_peer, slice_from_text(peer_id_format(&peer).text), &err));
        assert(peer_id_equal(&peer, &same_peer));
        return true;
    }
    uint8_t key[KEY_SIZE];
    return key_text_read(key, KEY_NETWORK, text, &err) == ALDER_OK ||
           key_text_read(key, KEY_IDENTITY, text, &err) == ALDER_OK;
}

static bool try_endpoint(const char *text)
{
    struct endpoint endpoint, again;
    char written[ENDPOINT_TEXT_SIZE];
    if (endpoint_parse(&endpoint, text, &err) != ALDER_OK)
        return false;
    MUST(endpoint_parse(&again, endpoint_to_text(written, &endpoint), &err));
    assert(strcmp(endpoint.host, again.host) == 0 && endpoint.port == again.port);
    return true;
}

static bool try_values(const char *text)
{
    uint64_t value;
    struct replay_position position;
    enum alder_status results[] = {
        value_number(&value, text, &err),
        value_size(&value, text, &err),
        value_duration(&value, text, 1000, &err),
        value_retention(&(struct alder_retention){0}, text, &err),
        value_time(&value, text, UINT64_C(1798185600000000), &err),
        position_parse_order(&position, text, &err),
    };
    bool valid = false;
    for (size_t i = 0; i < COUNT_OF(results); i++)
        valid |= results[i] == ALDER_OK;
    return valid;
}

static bool run(struct slice input)
{
    char *text = strndup((const char *)input.data, input.len);
    int readings = try_name(input) + try_invite(text) + try_ids(input) + try_endpoint(text) + try_values(text);
    free(text);
    return readings > 0;
}

static void seed(void)
{
    const struct sample_cast *cast = sample_cast();
    struct key_text network_key, identity;
    char order[ALDER_ORDER_TEXT_SIZE];
    key_text_write(&network_key, KEY_NETWORK, cast->topic.bytes);
    key_text_write(&identity, KEY_IDENTITY, cast->topic.bytes);
    alder_event_order(order, &(struct alder_event){.clock_us = 1, .seal = {{1}}});
    struct cid_text cid = cid_format(&cast->topic);
    struct peer_id_text peer = peer_id_format(&cast->owner.id);
    struct topic_name direct = name_for_users(NAME_DIRECT, &cast->owner.id, &cast->guest.id);
    struct topic_name inbox = name_for_users(NAME_INBOX, &cast->owner.id, NULL);
    const char *texts[] = {
        "cafe\xcc\x81.news",
        "chat.group.x",
        direct.text,
        inbox.text,
        cid.text,
        peer.text,
        network_key.text,
        identity.text,
        order,
        "localhost:4817",
        "[::1]:1",
        "10,000",
        "1.5 GiB",
        "1h30m",
        "2 days ago",
        "2026-12-25T08:00:00.5+01:00",
        "<alder://127.0.0.1:1,[::1]:2/@open/caf%C3%A9>.",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        fuzz_add_seed(slice_from_text(texts[i]));
    struct buffer link = {0};
    struct topic_ref topic = topic_ref_of(&cast->owner.id, &(struct topic_name){"a b"});
    invite_write(&link, &topic, &(struct text_list){0});
    link.len--;
    fuzz_take_seed(&link);
}

const struct fuzz_target fuzz_target = {seed, run, 20000};
