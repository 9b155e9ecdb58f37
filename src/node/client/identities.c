/* The folder's identities and contacts. */
#include <sodium.h>
#include <stdlib.h>

#include "node/client/calls.h"
#include "node/client/result.h"
#include "node/client/topics/resolve.h"
#include "node/folder/names.h"
#include "node/folder/secrets.h"

static void give_peer(struct alder_peer *out, const struct peer_id *peer)
{
    if (out)
        memcpy(out->bytes, peer->bytes, PEER_ID_SIZE);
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
    node_reload_identities(node, NULL);
    TRY(node_identity(node, name, &identity, err));
    give_peer(out, &identity->id);
    /* A running host may now seal requests with it. One that misses this reads the key when it is first used. */
    call_if_running(node, &(struct call){.message.type = CONTROL_READ_KEYS}, NULL);
    return ALDER_OK;
}

enum alder_status alder_identity_new(struct alder_node *node, const char *name, struct alder_peer *out,
                                     struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
    randombytes_buf(seed, sizeof seed);
    return add_identity(node, name, seed, out, err);
}

enum alder_status alder_identity_import(struct alder_node *node, const char *name, const char *text,
                                        struct alder_peer *out, struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
    TRY(key_text_read(seed, KEY_IDENTITY, slice_from_text(text), err));
    return add_identity(node, name, seed, out, err);
}

enum alder_status alder_identity_export(struct alder_node *node, const char *as, char **out, struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity root = {0};
    TRY(identity_read_root(node_folder(node), node_identity_name(node, as), &root, err));
    struct key_text text;
    key_text_write(&text, KEY_IDENTITY, root.secret);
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

static enum alder_status look_up(struct alder_name *out, struct alder_node *node, const struct text_list *names,
                                 bool own, struct alder_error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        out[i] = (struct alder_name){.name = names->items[i], .own = own};
        const struct identity *identity = NULL;
        struct peer_id contact;
        TRY(own ? node_identity(node, out[i].name, &identity, err)
                : contact_get(node_folder(node), out[i].name, &contact, err));
        give_peer(&out[i].peer, own ? &identity->id : &contact);
    }
    return ALDER_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct alder_name *)a)->name, ((const struct alder_name *)b)->name);
}

enum alder_status alder_names(struct alder_node *node, struct alder_names **out, struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list identities = {0};
    SCOPED(text_list_free) struct text_list contacts = {0};
    TRY(identity_list(node_folder(node), &identities, err));
    TRY(contact_list(node_folder(node), &contacts, err));
    size_t count = identities.count + contacts.count;
    SCOPED_MEMORY struct alder_name *all = calloc(count + 1, sizeof *all);
    if (!all)
        return error_no_memory(err);
    TRY(look_up(all, node, &identities, true, err));
    TRY(look_up(all + identities.count, node, &contacts, false, err));
    qsort(all, count, sizeof *all, compare_names);
    void *items = NULL;
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        items = result_list(&result, count);
        for (size_t i = 0; i < count; i++) {
            struct alder_name entry = all[i];
            entry.name = result_string(&result, entry.name);
            result_set(items, i, result_copy(&result, &entry, sizeof entry));
        }
    }
    struct alder_names names = {items, count};
    return RESULT_GIVE(out, &result, names, err);
}
