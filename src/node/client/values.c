/* The public text forms of values. */
#include <sodium.h>

#include "base/timestamp.h"
#include "event/cid.h"
#include "event/keys.h"
#include "node/client/result.h"
#include "node/folder/secrets.h"

const char *alder_version(void)
{
    return ALDER_VERSION;
}

void alder_cid_text(char out[ALDER_CID_TEXT_SIZE], const struct alder_cid *cid)
{
    struct cid inner;
    memcpy(inner.bytes, cid->bytes, CID_SIZE);
    memcpy(out, cid_format(&inner).text, ALDER_CID_TEXT_SIZE);
}

enum alder_status alder_cid_parse(struct alder_cid *out, const char *text, struct alder_error *err)
{
    struct cid inner;
    TRY(cid_parse(&inner, slice_from_text(text), err));
    memcpy(out->bytes, inner.bytes, CID_SIZE);
    return ALDER_OK;
}

void alder_peer_text(char out[ALDER_PEER_TEXT_SIZE], const struct alder_peer *peer)
{
    struct peer_id inner;
    memcpy(inner.bytes, peer->bytes, PEER_ID_SIZE);
    memcpy(out, peer_id_format(&inner).text, ALDER_PEER_TEXT_SIZE);
}

void alder_time_text(char out[ALDER_TIME_TEXT_SIZE], uint64_t time_us)
{
    memcpy(out, timestamp_format(time_us).text, TIMESTAMP_LEN + 1);
}

uint64_t alder_event_time(const struct alder_event *event)
{
    return timestamp_parse(slice_from_text(event->created));
}

enum alder_status alder_network_key_new(char out[ALDER_KEY_TEXT_SIZE], struct alder_error *err)
{
    if (sodium_init() < 0)
        return error_set(err, ALDER_IO, "libsodium cannot start");
    SCOPED_KEY uint8_t key[KEY_SIZE] = {0};
    struct key_text text;
    randombytes_buf(key, sizeof key);
    key_text_write(&text, KEY_NETWORK, key);
    memcpy(out, text.text, ALDER_KEY_TEXT_SIZE);
    sodium_memzero(&text, sizeof text);
    return ALDER_OK;
}

enum alder_status alder_default_folder(char **out, struct alder_error *err)
{
    char path[PATH_MAX];
    TRY(place_choose(path, NULL, err));
    return result_give_text(out, path, err);
}
