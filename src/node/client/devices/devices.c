/* Adding, listing and revoking the devices of the folder's identities. The root signs here, as its file is now, and the
 * host is given only the records. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "node/client/calls.h"
#include "node/client/devices/roster.h"
#include "node/client/result.h"
#include "node/folder/names.h"
#include "topic/history/tables/devices.h"

enum { NAME_ID_LEN = 6 }; /* How much of its id a device that is given no name has in one. */

static struct slice text_or_empty(const char *text)
{
    return slice_from_text(text ? text : "");
}

static enum alder_status tell_host(struct alder_node *node, const struct buffer *fact, struct slice naming,
                                   struct alder_error *err)
{
    TRY(buffer_status(fact, err));
    struct control_message message = {.type = CONTROL_DEVICE, .bytes = buffer_view(fact), .key = naming};
    return call_simply(node, message, err);
}

static enum alder_status tell_of_enrolment(struct alder_node *node, const struct enrolment *enrolment,
                                           struct slice naming, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer fact = {0};
    topic_record_write_certificate(&fact, &enrolment->peer, &enrolment->certificate);
    return tell_host(node, &fact, naming, err);
}

static enum alder_status reload_keys(struct alder_node *node, struct alder_error *err)
{
    node_reload_identities(node, NULL); /* It fails for any identity's bad file, and still reads the others. */
    return call_simply(node, (struct control_message){.type = CONTROL_READ_KEYS}, err);
}

enum alder_status alder_device_request(struct alder_node *node, const char *as, char **out, struct alder_error *err)
{
    const char *name = node_identity_name(node, as);
    if (identity_exists(node_folder(node), name)) {
        SCOPED(identity_wipe) struct identity held = {0};
        TRY(identity_read(node_folder(node), name, &held, &(struct enrolment){0}, err));
        if (identity_is_root(&held))
            return error_set(err, ALDER_EXISTS,
                             "this folder already has an identity named \"%s\"; use a new folder, or another name with "
                             "--as",
                             name);
    }
    struct peer_id key;
    struct key_text line;
    TRY(device_key_make(node_folder(node), name, false, &key, err));
    key_text_write(&line, KEY_REQUEST, key.bytes);
    return result_give_text(out, line.text, err);
}

static enum alder_status check_newcomer(const roster *devices, const struct peer_id *key, const char *name,
                                        struct alder_error *err)
{
    const struct roster_entry *known = roster_find(devices, key);
    if (known && known->revoked)
        return error_set(err, ALDER_REJECTED, "that device was revoked, which is for good; request from a new folder");
    if (known && known->name[0] && strcmp(known->name, name) != 0)
        return error_set(err, ALDER_EXISTS, "that device has been added already, as \"%s\"", known->name);
    size_t others = 0;
    for (size_t i = 0; i < devices->count; i++) {
        const struct roster_entry *other = &devices->items[i];
        if (other == known || other->revoked)
            continue;
        if (strcmp(other->name, name) == 0)
            return error_set(err, ALDER_EXISTS, "another device is named \"%s\"; revoke it, or choose a new name",
                             name);
        others++;
    }
    if (others >= DEVICES_HEEDED_MAX)
        return error_set(err, ALDER_LIMIT, "an identity has at most %d devices; revoke one first", DEVICES_HEEDED_MAX);
    return ALDER_OK;
}

/* Returns once the store has the certificate and the name, so that no device exists which cannot be listed. */
static enum alder_status certify(struct enrolment *out, struct alder_node *node, const struct identity *root,
                                 const roster *devices, const struct peer_id *key, const char *name,
                                 struct alder_error *err)
{
    *out = (struct enrolment){.peer = root->id, .certificate = certificate_make(root, key)};
    TRY(device_name_parse(out->name, text_or_empty(name), err));
    TRY(check_newcomer(devices, key, out->name, err));
    SCOPED(buffer_free) struct buffer naming = {0};
    TRY(roster_write_name(&naming, root, key, out->name, err));
    return tell_of_enrolment(node, out, buffer_view(&naming), err);
}

enum alder_status alder_device_add(struct alder_node *node, const char *as, const char *name, const char *request,
                                   char **out, struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity root = {0};
    SCOPED_ARRAY roster devices = {0};
    struct peer_id key;
    TRY(key_text_read(key.bytes, KEY_REQUEST, text_or_empty(request), err));
    TRY(identity_read_root(node_folder(node), node_identity_name(node, as), &root, err));
    uint8_t converted[crypto_scalarmult_curve25519_BYTES];
    if (crypto_sign_ed25519_pk_to_curve25519(converted, key.bytes) != 0 || peer_id_equal(&key, &root.id))
        return error_set(err, ALDER_MALFORMED, "the request holds no key that a device can have");
    TRY(roster_read(&devices, node, &root.id, err));
    struct enrolment enrolment;
    struct key_text line;
    TRY(certify(&enrolment, node, &root, &devices, &key, name, err));
    enrolment_write(&line, &enrolment);
    return result_give_text(out, line.text, err);
}

enum alder_status alder_device_accept(struct alder_node *node, const char *as, const char *certificate,
                                      struct alder_peer *out, struct alder_error *err)
{
    struct enrolment enrolment;
    TRY(enrolment_read(&enrolment, text_or_empty(certificate), err));
    TRY(identity_enrol(node_folder(node), node_identity_name(node, as), &enrolment, err));
    TRY(tell_of_enrolment(node, &enrolment, (struct slice){0}, err));
    TRY(reload_keys(node, err));
    if (out)
        memcpy(out->bytes, enrolment.peer.bytes, PEER_ID_SIZE);
    return ALDER_OK;
}

/* A folder that was a device before it got the root becomes the same one again, unless that has been revoked. */
static enum alder_status certify_this_folder(struct enrolment *out, struct alder_node *node, const char *as,
                                             const struct identity *root, const char *name, struct alder_error *err)
{
    SCOPED_ARRAY roster devices = {0};
    struct peer_id key;
    TRY(roster_read(&devices, node, &root->id, err));
    TRY(device_key_make(node_folder(node), as, false, &key, err));
    const struct roster_entry *known = roster_find(&devices, &key);
    if (known && known->revoked) {
        TRY(device_key_make(node_folder(node), as, true, &key, err));
        known = NULL;
    }
    char made_up[DEVICE_NAME_SIZE_MAX + 1];
    snprintf(made_up, sizeof made_up, "device-%s", peer_id_format(&key).text + PEER_ID_TEXT_LEN - NAME_ID_LEN);
    if (!name)
        name = known && known->name[0] ? known->name : made_up;
    return certify(out, node, root, &devices, &key, name, err);
}

/* Erasing one file would leave the root in another. */
static enum alder_status check_only_name(const struct folder *folder, const struct peer_id *peer,
                                         struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list names = {0};
    const char *first = NULL;
    TRY(identity_list(folder, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        SCOPED(identity_wipe) struct identity root = {0};
        if (identity_read_root(folder, names.items[i], &root, NULL) != ALDER_OK || !peer_id_equal(&root.id, peer))
            continue;
        if (first)
            return error_set(err, ALDER_REJECTED,
                             "this folder has the root as both \"%s\" and \"%s\"; remove one of them from %s/%s", first,
                             names.items[i], folder->path, FOLDER_IDENTITIES);
        first = names.items[i];
    }
    return ALDER_OK;
}

/* Each step is durable before the next, and the root goes last. So a detachment that was cut short can be repeated. */
enum alder_status alder_identity_detach(struct alder_node *node, const char *as, const char *saved, const char *name,
                                        struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
    SCOPED(identity_wipe) struct identity root = {0}, held = {0};
    struct enrolment enrolment;
    as = node_identity_name(node, as);
    TRY(key_text_read(seed, KEY_IDENTITY, text_or_empty(saved), err));
    identity_from_seed(&root, seed);
    if (!identity_exists(node_folder(node), as))
        return error_set(err, ALDER_NOT_FOUND, "there is no identity named \"%s\" in %s", as, node_folder(node)->path);
    TRY(identity_read(node_folder(node), as, &held, &enrolment, err));
    if (!peer_id_equal(&held.id, &root.id))
        return error_set(err, ALDER_REJECTED, "that is the key of another identity than \"%s\", so nothing is erased",
                         as);
    if (identity_is_root(&held)) {
        TRY(check_only_name(node_folder(node), &root.id, err));
        TRY(certify_this_folder(&enrolment, node, as, &root, name, err));
        TRY(identity_detach(node_folder(node), as, &enrolment, err));
    }
    return reload_keys(node, err);
}

/* Reading it would make one, which would then be in the way of a request or of an imported root. */
static bool lacks_default_identity(struct alder_node *node, const char *as)
{
    return strcmp(node_identity_name(node, as), LOCAL_NAME_ME) == 0 &&
           !identity_exists(node_folder(node), LOCAL_NAME_ME);
}

/* A name is free again once its device is revoked, so one that is not revoked comes first. */
static enum alder_status choose_device(struct peer_id *out, const roster *devices, const char *typed,
                                       struct alder_error *err)
{
    if (peer_id_parse(out, text_or_empty(typed), NULL) == ALDER_OK)
        return ALDER_OK;
    char name[DEVICE_NAME_SIZE_MAX + 1];
    TRY(device_name_parse(name, text_or_empty(typed), err));
    const struct roster_entry *chosen = NULL;
    for (size_t i = 0; i < devices->count; i++) {
        const struct roster_entry *device = &devices->items[i];
        if (strcmp(device->name, name) != 0 || (chosen && device->revoked))
            continue;
        if (chosen && !chosen->revoked)
            return error_set(err, ALDER_INVALID,
                             "several devices are named \"%s\"; give the id that 'alder device list' shows", name);
        chosen = device;
    }
    if (!chosen)
        return error_set(err, ALDER_NOT_FOUND, "this node knows no device named \"%s\"; see 'alder device list'", name);
    *out = chosen->key;
    return ALDER_OK;
}

enum alder_status alder_device_revoke(struct alder_node *node, const char *as, const char *device,
                                      struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity root = {0};
    SCOPED_ARRAY roster devices = {0};
    SCOPED(buffer_free) struct buffer fact = {0};
    struct peer_id key;
    if (lacks_default_identity(node, as))
        return error_set(err, ALDER_REJECTED,
                         "that needs the root key, and %s has none; bring it here with 'alder id import me'",
                         node_folder(node)->path);
    TRY(identity_read_root(node_folder(node), node_identity_name(node, as), &root, err));
    TRY(roster_read(&devices, node, &root.id, err));
    TRY(choose_device(&key, &devices, device, err));
    if (peer_id_equal(&key, &root.id))
        return error_set(err, ALDER_INVALID, "that is the identity's own id, and a root cannot be revoked");
    topic_record_write_revocation(&fact, &root, &key);
    return tell_host(node, &fact, (struct slice){0}, err);
}

static int compare_entries(const void *a, const void *b)
{
    const struct roster_entry *one = a, *other = b;
    int order = strcmp(one->name, other->name);
    return order != 0 ? order : peer_id_compare(&one->key, &other->key);
}

/* A device knows itself before it has synced the inbox. */
static enum alder_status add_enrolment(roster *devices, const struct enrolment *enrolment, struct alder_error *err)
{
    const struct peer_id *key = &enrolment->certificate.device;
    if (!roster_find(devices, key))
        TRY(ARRAY_APPEND(devices, (struct roster_entry){.key = *key}, err));
    struct roster_entry *device = roster_find(devices, key);
    if (!device->name[0])
        memcpy(device->name, enrolment->name, sizeof device->name);
    return ALDER_OK;
}

enum alder_status alder_device_list(struct alder_node *node, const char *as, struct alder_devices **out,
                                    struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity identity = {0};
    SCOPED_ARRAY roster devices = {0};
    struct enrolment enrolment;
    struct peer_id own = {0};
    if (!lacks_default_identity(node, as)) {
        TRY(identity_read(node_folder(node), node_identity_name(node, as), &identity, &enrolment, err));
        TRY(roster_read(&devices, node, &identity.id, err));
    }
    if (!identity_is_root(&identity))
        TRY(add_enrolment(&devices, &enrolment, err));
    device_key_find(node_folder(node), node_identity_name(node, as), &own, NULL);
    if (devices.count > 0)
        qsort(devices.items, devices.count, sizeof *devices.items, compare_entries);
    void *items = NULL;
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        items = result_list(&result, devices.count);
        for (size_t i = 0; i < devices.count; i++) {
            const struct roster_entry *entry = &devices.items[i];
            struct alder_device device = {.name = result_string(&result, entry->name[0] ? entry->name : NULL),
                                          .revoked = entry->revoked,
                                          .is_this = peer_id_equal(&entry->key, &own)};
            memcpy(device.id.bytes, entry->key.bytes, PEER_ID_SIZE);
            result_set(items, i, result_copy(&result, &device, sizeof device));
        }
    }
    struct alder_devices list = {items, devices.count};
    return RESULT_GIVE(out, &result, list, err);
}
