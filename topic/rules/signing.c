#include "topic/rules/signing.h"

#include <sodium.h>

#include "event/cipher.h"
#include "event/schema.h"
#include "topic/rules/succession.h"

/* What the form's slices point into. */
enum {
    PUBLISHERS,
    REQUESTERS,
    READERS,
    BACK,
    ADMINS,
    APPOINTMENTS,
    REVOKED,
    MERGES,
    SUBTOPICS,
    UNSIGNED,
    SIGNED,
    PART_COUNT
};

struct encoding {
    struct descriptor_form form;
    struct buffer parts[PART_COUNT];
};

static void encoding_free(struct encoding *encoding)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        buffer_free(&encoding->parts[i]);
}

static enum alder_status write_peers(struct dag_list *out, struct buffer *storage, const struct peer_set *set,
                                     const char *what, struct alder_error *err)
{
    if (set->peers.count > PEER_LIST_MAX)
        return error_set(err, ALDER_LIMIT, "%zu %s is over the limit of %d", set->peers.count, what, PEER_LIST_MAX);
    *out = form_write_peers(storage, set->peers.items, set->peers.count);
    return set->failed ? error_no_memory(err) : buffer_status(storage, err);
}

/* A peer id with a typing mistake may be no key at all. */
static enum alder_status check_new_readers(const struct descriptor_draft *draft, struct alder_error *err)
{
    for (size_t i = 0; i < draft->readers.peers.count; i++) {
        const struct peer_id *reader = &draft->readers.peers.items[i];
        if (draft->previous == NULL || !peer_list_has(draft->previous->readers.peers, reader))
            TRY(cipher_check_reader(reader, err));
    }
    return ALDER_OK;
}

static struct dag_list write_links(struct buffer *storage, const cid_set *links)
{
    for (size_t i = 0; i < links->count; i++)
        dag_write_link(storage, &links->items[i]);
    return (struct dag_list){links->count, buffer_view(storage)};
}

static enum alder_status write_readers(struct encoding *encoding, const struct descriptor_draft *draft,
                                       struct alder_error *err)
{
    struct readers *readers = &encoding->form.readers;
    TRY(write_peers(&readers->peers, &encoding->parts[READERS], &draft->readers, "readers", err));
    readers->under = draft->under;
    readers->back = write_links(&encoding->parts[BACK], &draft->back);
    if (!sodium_is_zero(draft->follows, FOLLOWS_SIZE))
        readers->follows = (struct slice){draft->follows, FOLLOWS_SIZE};
    if (draft->hides_history)
        readers->history = slice_from_text(HISTORY_JOINED);
    bool goes_straight_on = draft->previous != NULL && draft->merges.count == 0 && !draft->overrules;
    if (goes_straight_on && readers_keep_era(readers, &draft->previous->readers))
        readers->since = *descriptor_era(draft->previous);
    return ALDER_OK;
}

static struct slice write_subtopics(struct buffer *storage, const struct descriptor_draft *draft)
{
    dag_write_map(storage, draft->subtopics.count);
    for (size_t i = 0; i < draft->subtopics.count; i++) {
        dag_write_text(storage, slice_from_text(draft->subtopics.items[i].name.text));
        dag_write_link(storage, &draft->subtopics.items[i].descriptor);
    }
    return buffer_view(storage);
}

static enum alder_status write_rules(struct encoding *encoding, const struct descriptor_draft *draft,
                                     struct alder_error *err)
{
    struct descriptor_form *form = &encoding->form;
    struct buffer *parts = encoding->parts;
    form->author = (struct slice){draft->owner.bytes, PEER_ID_SIZE};
    form->version = draft->previous ? draft->previous->version + 1 : 1;
    if (draft->previous != NULL)
        form->parent = draft->previous->cid;
    form->publishers.enabled = draft->publishers.access == ACCESS_LISTED;
    form->requesters.enabled = draft->requesters.access != ACCESS_NOBODY;
    form->linking = form_linking_name(draft->linking);
    form->ephemeral = draft->ephemeral;
    form->retain = draft->retain;
    form->subtopics = write_subtopics(&parts[SUBTOPICS], draft);
    form->revoked = revocation_set_write(&parts[REVOKED], &draft->revoked, NULL);
    form->merges = write_links(&parts[MERGES], &draft->merges);
    TRY(write_peers(&form->publishers.peers, &parts[PUBLISHERS], &draft->publishers.listed, "publishers", err));
    TRY(write_peers(&form->requesters.peers, &parts[REQUESTERS], &draft->requesters.listed, "requesters", err));
    TRY(write_peers(&form->admins, &parts[ADMINS], &draft->admins, "admins", err));
    if (draft->is_private)
        TRY(write_readers(encoding, draft, err));
    for (size_t i = 0; i < PART_COUNT; i++)
        TRY(buffer_status(&parts[i], err));
    return draft->failed ? error_no_memory(err) : ALDER_OK;
}

/* Gives the owner's version the least term with which it wins over all that it has to. */
static enum alder_status choose_term(struct descriptor_form *form, const struct descriptor_draft *draft,
                                     struct alder_error *err)
{
    const struct descriptor *rival = draft->inherited;
    struct descriptor_form rivals = descriptor_form_of(rival);
    size_t of_owner;
    bool same_charter;
    form->term = rival->term;
    TRY(revoked_check(form->revoked, &draft->owner, &of_owner, err));
    TRY(charters_equal(&same_charter, form, &rivals, err));
    uint64_t rank = rank_of(of_owner, form->term, form->revoked.count - of_owner, form->version);
    bool wins = draft->overrules ? rank_overrules(rank, rival->rank) : rank > rival->rank;
    if (of_owner > rival->revoked_of_owner)
        form->term = 0;
    else if (!wins || (!same_charter && form->admins.count + rival->admins.count > 0))
        form->term++;
    return ALDER_OK;
}

static enum alder_status write_charter(struct encoding *encoding, const struct descriptor_draft *draft,
                                       const struct identity *signer, struct alder_error *err)
{
    struct descriptor_form *form = &encoding->form;
    if (!peer_id_equal(&signer->id, &draft->owner)) {
        struct descriptor_form inherited = descriptor_form_of(draft->inherited);
        form->signer = signer->id;
        form->term = inherited.term;
        form->charter = inherited.charter;
        form->appointments = inherited.appointments;
        return ALDER_OK;
    }
    if (draft->previous != NULL)
        TRY(choose_term(form, draft, err));
    struct cid topic = topic_id_of(&draft->owner, draft->name);
    return form->admins.count > 0 ? charter_sign(form, &encoding->parts[APPOINTMENTS], &topic, signer, err) : ALDER_OK;
}

static enum alder_status encode(struct encoding *encoding, const struct descriptor_draft *draft,
                                const struct signing *signing, struct alder_error *err)
{
    struct buffer *parts = encoding->parts;
    TRY(write_rules(encoding, draft, err));
    TRY(write_charter(encoding, draft, signing->signer, err));
    if (draft->merges.count == 0 && !draft->overrules && cid_is_none(&draft->under))
        TRY(check_new_readers(draft, err));

    struct descriptor_form form = encoding->form;
    struct timestamp created = timestamp_format(signing->wall_us);
    form.created = slice_from_text(created.text);
    /* Only a forger gets this far. Numbers start again, so that admins have room to go on. */
    if (form.version > UINT32_MAX)
        form.version = 2;
    schema_write(&parts[UNSIGNED], &descriptor_schema, &form);
    TRY(buffer_status(&parts[UNSIGNED], err));
    return signature_write_object(&parts[SIGNED], DESCRIPTOR_PREFIX, buffer_view(&parts[UNSIGNED]), signing->signer,
                                  err);
}

static bool says_something_new(const struct descriptor *next, const struct descriptor_draft *draft)
{
    const struct descriptor *previous = draft->previous;
    return previous == NULL || draft->overrules || next->merges.count > 0 ||
           !descriptor_has_same_rules(next, previous) || !slice_equal(next->revoked.items, previous->revoked.items);
}

enum alder_status draft_sign(struct descriptor **out, const struct descriptor_draft *draft,
                             const struct signing *signing, struct alder_error *err)
{
    SCOPED(encoding_free) struct encoding encoding = {.form = form_begin(draft->name)};
    SCOPED_DESCRIPTOR struct descriptor *next = NULL;
    *out = NULL;
    bool is_owner = peer_id_equal(&signing->signer->id, &draft->owner);
    if (!is_owner && !(draft->admins.peers.count == draft->inherited->admins.count &&
                       peer_set_covers(&draft->admins, draft->inherited->admins)))
        return error_set(err, ALDER_REJECTED, "only the owner of \"%s\" can appoint or remove an admin", draft->name);
    TRY(encode(&encoding, draft, signing, err));
    TRY(descriptor_decode(&next, buffer_view(&encoding.parts[SIGNED]), err));
    if (!says_something_new(next, draft))
        return ALDER_OK;
    TRY(descriptor_check_succession(next, draft->inherited, err));
    if (draft->overrules && !rank_overrules(next->rank, draft->inherited->rank))
        return error_set(err, ALDER_REJECTED, "only the owner can overrule the topic's present rules");
    *out = descriptor_hold(next);
    return ALDER_OK;
}
