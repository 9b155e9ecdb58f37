#include "topic/history/tables/devices.h"

struct key devices_key(uint64_t number, const struct peer_id *peer, const struct peer_id *device)
{
    struct key key = key_start(number, SECTION_DEVICES);
    key_add_bytes(&key, peer, PEER_ID_SIZE);
    key_add_bytes(&key, device, PEER_ID_SIZE);
    return key;
}

static void read_serials(struct known_device *out, const uint8_t *value)
{
    out->certificate = bytes_get_uint(value, 8);
    out->revocation = bytes_get_uint(value + 8, 8);
}

enum alder_status devices_find(struct device_source source, const struct peer_id *peer, const struct peer_id *device,
                               struct known_device *out, struct alder_error *err)
{
    *out = (struct known_device){.peer = *peer, .key = *device};
    const uint8_t *value;
    enum alder_status status = section_get(source.store, devices_key(source.number, peer, device), &value, err);
    if (status == ALDER_OK)
        read_serials(out, value);
    return end_is_ok(status);
}

enum alder_status devices_is_revoked(struct device_source source, const struct peer_id *peer,
                                     const struct peer_id *device, bool *revoked, struct alder_error *err)
{
    struct known_device known = {0};
    enum alder_status status = peer_id_is_none(device) ? ALDER_OK : devices_find(source, peer, device, &known, err);
    *revoked = known.revocation != 0;
    return status;
}

enum alder_status devices_next(struct device_source source, const struct peer_id *peer, struct known_device *device,
                               struct alder_error *err)
{
    struct key key = devices_key(source.number, peer ? peer : &device->peer, &device->key);
    struct entry entry;
    TRY(section_seek(source.store, STORE_AFTER, key, peer ? PEER_ID_SIZE : 0, &entry, err));
    memcpy(device->peer.bytes, entry.key, PEER_ID_SIZE);
    memcpy(device->key.bytes, entry.key + PEER_ID_SIZE, PEER_ID_SIZE);
    read_serials(device, entry.value);
    return ALDER_OK;
}

enum alder_status devices_list(struct device_source source, const struct peer_id *peer, struct device_keys *out,
                               struct alder_error *err)
{
    struct known_device device = {0};
    enum alder_status status = ALDER_OK;
    out->count = 0;
    while (out->count < DEVICES_HEEDED_MAX && (status = devices_next(source, peer, &device, err)) == ALDER_OK)
        if (device.revocation == 0)
            out->keys[out->count++] = device.key;
    return end_is_ok(status);
}

enum alder_status devices_read_fact(struct device_source source, uint64_t serial, struct held_record *out,
                                    struct alder_error *err)
{
    enum alder_status status = records_seek(source.store, source.number, serial - 1, out, err);
    if (status == ALDER_END || (status == ALDER_OK && out->serial != serial))
        return error_set(err, ALDER_CORRUPT, "a certificate or revocation is missing from the store");
    return status;
}
