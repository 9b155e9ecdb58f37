#include "node/client/identities.h"

#include <sodium.h>
#include <stdlib.h>

#include "node/client/calls.h"
#include "node/client/result.h"
#include "node/folder/names.h"

static void give_peer(struct alder_peer *out, const struct peer_id *peer)
{
    if (out)
        memcpy(out->bytes, peer->bytes, PEER_ID_SIZE);
}

enum alder_status node_resolve_peer(struct alder_node *node, const char *peer, struct peer_id *out,
                                    struct alder_error *err)
{
    struct alder_error as_id, as_name;
    if (peer && peer_id_parse(out, slice_from_text(peer), &as_id) == ALDER_OK)
        return ALDER_OK;
    const struct identity *identity;
    enum alder_status status = node_identity(node, peer, &identity, &as_name);
    /* Adding a name rules this out, but files can be copied into the folder. */
    if (status == ALDER_OK && peer && contact_get(node_folder(node), peer, out, NULL) == ALDER_OK &&
        !peer_id_equal(out, &identity->id))
        return error_set(err, ALDER_INVALID,
                         "\"%s\" is both an identity and another peer's contact; remove the contact", peer);
    if (status == ALDER_OK)
        *out = identity->id;
    else if (status == ALDER_NOT_FOUND && peer)
        status = contact_get(node_folder(node), peer, out, &as_name);
    if (status == ALDER_OK)
        return ALDER_OK;
    if (peer && strncasecmp(peer, "12D3Koo", strlen("12D3Koo")) == 0)
        return error_set(err, ALDER_INVALID, "%s", as_id.message);
    if (peer && status == ALDER_NOT_FOUND)
        return error_set(err, status, "\"%s\" is not a peer id, nor the name of an identity or contact", peer);
    return error_set(err, status, "%s", as_name.message);
}

enum alder_status alder_peer_resolve(struct alder_node *node, const char *peer, struct alder_peer *out,
                                     struct alder_error *err)
{
    struct peer_id id;
    TRY(node_resolve_peer(node, peer, &id, err));
    give_peer(out, &id);
    return ALDER_OK;
}

static enum alder_status add_identity(struct alder_node *node, const char *name, const uint8_t seed[KEY_SIZE],
                                      struct alder_peer *out, struct alder_error *err)
{
    const struct identity *identity;
    if (!name)
        return error_set(err, ALDER_INVALID, "an identity needs a name");
    TRY(identity_add(node_folder(node), name, seed, err));
    TRY(node_identity(node, name, &identity, err));
    give_peer(out, &identity->id);
    /* A running host may now seal requests with it. One that misses this reads the key when it is first used. */
    call_if_running(node, &(struct call){.message.type = CONTROL_READ_KEYS}, NULL);
    return ALDER_OK;
}

enum alder_status alder_identity_new(struct alder_node *node, const char *name, struct alder_peer *out,
                                     struct alder_error *err)
{
    uint8_t seed[KEY_SIZE];
    randombytes_buf(seed, sizeof seed);
    enum alder_status status = add_identity(node, name, seed, out, err);
    sodium_memzero(seed, sizeof seed);
    return status;
}

enum alder_status alder_identity_import(struct alder_node *node, const char *name, const char *text,
                                        struct alder_peer *out, struct alder_error *err)
{
    uint8_t seed[KEY_SIZE];
    TRY(key_text_read(seed, KEY_IDENTITY, slice_from_text(text), err));
    enum alder_status status = add_identity(node, name, seed, out, err);
    sodium_memzero(seed, sizeof seed);
    return status;
}

enum alder_status alder_identity_export(struct alder_node *node, const char *as, char **out, struct alder_error *err)
{
    const struct identity *identity;
    TRY(node_identity(node, as, &identity, err));
    struct key_text text;
    key_text_write(&text, KEY_IDENTITY, identity->secret);
    enum alder_status status = result_give_text(out, text.text, err);
    sodium_memzero(&text, sizeof text);
    return status;
}

enum alder_status alder_contact_add(struct alder_node *node, const char *name, const char *peer,
                                    struct alder_error *err)
{
    struct peer_id id;
    if (!name || !peer)
        return error_set(err, ALDER_INVALID, "a contact needs a name and a peer id");
    TRY(node_resolve_peer(node, peer, &id, err));
    return contact_add(node_folder(node), name, &id, err);
}

enum alder_status alder_contact_remove(struct alder_node *node, const char *name, struct alder_error *err)
{
    return contact_remove(node_folder(node), name ? name : "", err);
}

typedef ARRAY_OF(struct alder_name) name_list;

static enum alder_status add_names(name_list *out, struct alder_node *node, const struct text_list *names, bool own,
                                   struct alder_error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        struct alder_name *entry = ARRAY_PUSH(out);
        if (!entry)
            return error_no_memory(err);
        *entry = (struct alder_name){.name = names->items[i], .own = own};
        const struct identity *identity = NULL;
        struct peer_id contact;
        TRY(own ? node_identity(node, entry->name, &identity, err)
                : contact_get(node_folder(node), entry->name, &contact, err));
        give_peer(&entry->peer, own ? &identity->id : &contact);
    }
    return ALDER_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct alder_name *)a)->name, ((const struct alder_name *)b)->name);
}

static struct alder_names *describe_names(struct result *result, const name_list *list)
{
    struct alder_names *names = result_place(result, sizeof *names);
    const struct alder_name **items = result_place(result, list->count * sizeof(struct alder_name *));
    for (size_t i = 0; i < list->count; i++) {
        struct alder_name entry = list->items[i];
        entry.name = result_text(result, slice_from_text(entry.name));
        const struct alder_name *placed = result_copy(result, &entry, sizeof entry);
        if (items)
            items[i] = placed;
    }
    if (names)
        *names = (struct alder_names){items, list->count};
    return names;
}

static enum alder_status give_names(struct alder_names **out, name_list *list, struct alder_error *err)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_names);
    struct result result = {0};
    describe_names(&result, list);
    TRY(result_allocate(&result, err));
    *out = describe_names(&result, list);
    return ALDER_OK;
}

enum alder_status alder_names(struct alder_node *node, struct alder_names **out, struct alder_error *err)
{
    struct text_list identities = {0}, contacts = {0};
    name_list list = {0};
    enum alder_status status = identity_list(node_folder(node), &identities, err);
    if (status == ALDER_OK)
        status = contact_list(node_folder(node), &contacts, err);
    if (status == ALDER_OK)
        status = add_names(&list, node, &identities, true, err);
    if (status == ALDER_OK)
        status = add_names(&list, node, &contacts, false, err);
    if (status == ALDER_OK)
        status = give_names(out, &list, err);
    free(list.items);
    text_list_free(&identities);
    text_list_free(&contacts);
    return status;
}
