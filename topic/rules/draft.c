#include "topic/rules/draft.h"

#include <sodium.h>
#include <stdlib.h>

#include "event/schema.h"
#include "topic/rules/topic_keys.h"

struct descriptor_draft draft_begin(const char *name, const struct descriptor *previous, const struct peer_id *owner)
{
    struct descriptor_draft draft = {.name = name, .previous = previous, .publishers.access = ACCESS_LISTED};
    if (previous == NULL) {
        peer_set_add(&draft.publishers.listed, owner, 1);
        return draft;
    }
    draft.publishers.access = previous->publishers.access;
    draft.requesters.access = previous->requesters.access;
    peer_set_add_list(&draft.publishers.listed, previous->publishers.peers);
    peer_set_add_list(&draft.requesters.listed, previous->requesters.peers);
    peer_set_add_list(&draft.readers, previous->readers.peers);
    draft.linking = previous->linking;
    draft.ephemeral = previous->ephemeral;
    draft.retain = previous->retain;
    draft.is_private = descriptor_is_private(previous);
    draft.under = previous->readers.under;
    draft.hides_history = descriptor_hides_history(previous);
    struct subtopic subtopic;
    for (struct dag_list rest = previous->subtopics; subtopic_next(&rest, &subtopic);)
        draft_link(&draft, &subtopic);
    return draft;
}

void draft_free(struct descriptor_draft *draft)
{
    peer_set_free(&draft->publishers.listed);
    peer_set_free(&draft->requesters.listed);
    peer_set_free(&draft->readers);
    free(draft->subtopics.items);
}

void draft_link(struct descriptor_draft *draft, const struct subtopic *subtopic)
{
    struct slice name = slice_from_text(subtopic->name.text);
    size_t place = draft->subtopics.count;
    for (; place > 0; place--) {
        int order = dag_key_compare(slice_from_text(draft->subtopics.items[place - 1].name.text), name);
        if (order == 0)
            return;
        if (order < 0)
            break;
    }
    struct subtopic *slot = ARRAY_INSERT(&draft->subtopics, place);
    if (slot != NULL)
        *slot = *subtopic;
    else
        draft->failed = true;
}

void draft_remove(struct descriptor_draft *draft, const struct peer_set *peers)
{
    peer_set_subtract(&draft->publishers.listed, peers);
    peer_set_subtract(&draft->requesters.listed, peers);
    peer_set_subtract(&draft->readers, peers);
}

static void settle_rule(struct descriptor_draft *draft, struct rule_draft *rule)
{
    if (rule->access != ACCESS_LISTED)
        rule->listed.peers.count = 0;
    if (!cid_is_none(&draft->under))
        peer_set_intersect(&rule->listed, &draft->readers);
    else if (draft->is_private)
        peer_set_unite(&draft->readers, &rule->listed);
}

void draft_settle(struct descriptor_draft *draft, const struct peer_id *owner)
{
    if (draft->is_private)
        peer_set_add(&draft->readers, owner, 1);
    settle_rule(draft, &draft->publishers);
    settle_rule(draft, &draft->requesters);
    /* An empty list of requesters, once encoded, would mean anyone. */
    if (draft->requesters.access == ACCESS_LISTED && draft->requesters.listed.peers.count == 0)
        draft->requesters.access = ACCESS_NOBODY;
    if (draft->publishers.access == ACCESS_LISTED && draft->publishers.listed.peers.count == 0)
        peer_set_add(&draft->publishers.listed, owner, 1);
}

enum alder_status draft_check_owner(const struct descriptor *descriptor, const struct signing *signing,
                                    struct alder_error *err)
{
    if (descriptor_is_derived(descriptor))
        return error_set(err, ALDER_REJECTED, "\"%s\" has no owner, so its rules cannot be changed",
                         descriptor->name.text);
    if (!peer_id_equal(&descriptor->owner, &signing->owner->id))
        return error_set(err, ALDER_REJECTED, "only its owner, %s, can change the rules of \"%s\"",
                         peer_id_format(&descriptor->owner).text, descriptor->name.text);
    return ALDER_OK;
}

/* What the form's slices point into. */
enum { PUBLISHERS, REQUESTERS, READERS, WRAPPED, EARLIER, SUBTOPICS, UNSIGNED, SIGNED, PART_COUNT };

struct encoding {
    struct descriptor_form form;
    struct buffer parts[PART_COUNT];
    struct topic_keys keys;
    struct cipher_key key;
};

static void encoding_free(struct encoding *encoding)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        buffer_free(&encoding->parts[i]);
    topic_keys_free(&encoding->keys);
    sodium_memzero(&encoding->key, sizeof encoding->key);
}

static enum alder_status write_peers(struct dag_list *out, struct buffer *storage, const struct peer_set *set,
                                     const char *what, struct alder_error *err)
{
    if (set->peers.count > PEER_LIST_MAX)
        return error_set(err, ALDER_LIMIT, "%zu %s is over the limit of %d", set->peers.count, what, PEER_LIST_MAX);
    *out = form_write_peers(storage, set->peers.items, set->peers.count);
    return set->failed ? error_no_memory(err) : buffer_status(storage, err);
}

static enum alder_status choose_key(struct encoding *encoding, const struct descriptor_draft *draft,
                                    const struct signing *signing, struct alder_error *err)
{
    const struct descriptor *sources[] = {draft->previous, draft->more_keys_from, draft->key_from};
    for (size_t i = 0; i < sizeof sources / sizeof sources[0]; i++)
        if (sources[i] != NULL && descriptor_is_private(sources[i]))
            TRY(topic_keys_open(&encoding->keys, &encoding->key, sources[i], signing->owner, err));
    if (draft->key_from == NULL)
        cipher_key_generate(&encoding->key, signing->random);
    return ALDER_OK;
}

static enum alder_status write_keys(struct encoding *encoding, const struct descriptor_draft *draft,
                                    const struct signing *signing, struct alder_error *err)
{
    TRY(choose_key(encoding, draft, signing, err));
    struct buffer *wrapped = &encoding->parts[WRAPPED], *earlier = &encoding->parts[EARLIER];
    for (size_t i = 0; i < draft->readers.peers.count; i++) {
        /* Wrapping is slow, so while the key stays the same only a new reader costs one. */
        const struct peer_id *reader = &draft->readers.peers.items[i];
        struct slice box = draft->key_from ? readers_wrapped_key(&draft->key_from->readers, reader) : (struct slice){0};
        uint8_t fresh[CIPHER_WRAPPED_SIZE];
        if (box.len == 0) {
            TRY(cipher_key_wrap(fresh, &encoding->key, reader, signing->random, err));
            box = (struct slice){fresh, sizeof fresh};
        }
        dag_write_bytes(wrapped, box);
    }
    topic_keys_write_earlier(earlier, &encoding->keys, &encoding->key, signing->random);

    struct readers *readers = &encoding->form.readers;
    readers->key_id = (struct slice){encoding->key.id, KEY_ID_SIZE};
    readers->wrapped_keys = (struct dag_list){draft->readers.peers.count, buffer_view(wrapped)};
    readers->earlier_keys = buffer_view(earlier);
    return wrapped->failed ? error_no_memory(err) : buffer_status(earlier, err);
}

static void write_era(struct readers *readers, const struct descriptor_draft *draft)
{
    readers->under = draft->under;
    if (draft->hides_history)
        readers->history = slice_from_text(HISTORY_JOINED);
    if (draft->previous != NULL && !draft->is_merge && readers_keep_era(readers, &draft->previous->readers))
        readers->since = *descriptor_era(draft->previous);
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

static enum alder_status encode(struct encoding *encoding, const struct descriptor_draft *draft,
                                const struct signing *signing, struct alder_error *err)
{
    struct descriptor_form *form = &encoding->form;
    struct buffer *parts = encoding->parts;
    struct timestamp created = timestamp_format(signing->wall_us);
    form->author = (struct slice){signing->owner->id.bytes, PEER_ID_SIZE};
    form->version = draft->previous ? draft->previous->version + 1 : 1;
    if (draft->previous != NULL)
        form->parent = draft->previous->cid;
    form->publishers.enabled = draft->publishers.access == ACCESS_LISTED;
    form->requesters.enabled = draft->requesters.access != ACCESS_NOBODY;
    form->linking = form_linking_name(draft->linking);
    form->ephemeral = draft->ephemeral;
    form->retain = draft->retain;
    form->subtopics = write_subtopics(&parts[SUBTOPICS], draft);
    TRY(write_peers(&form->publishers.peers, &parts[PUBLISHERS], &draft->publishers.listed, "publishers", err));
    TRY(write_peers(&form->requesters.peers, &parts[REQUESTERS], &draft->requesters.listed, "requesters", err));
    TRY(write_peers(&form->readers.peers, &parts[READERS], &draft->readers, "readers", err));
    if (draft->is_private)
        write_era(&form->readers, draft);
    if (draft->is_private)
        TRY(write_keys(encoding, draft, signing, err));

    struct descriptor_form dated = *form;
    dated.created = slice_from_text(created.text);
    schema_write(&parts[UNSIGNED], &descriptor_schema, &dated);
    if (draft->failed || parts[SUBTOPICS].failed || parts[UNSIGNED].failed)
        return error_no_memory(err);
    return signature_write_object(&parts[SIGNED], DESCRIPTOR_PREFIX, buffer_view(&parts[UNSIGNED]), signing->owner,
                                  err);
}

static bool same_rule(const struct access_rule *a, const struct access_rule *b)
{
    return a->access == b->access && slice_equal(a->peers.items, b->peers.items);
}

/* A version holds all the earlier keys of the one before, so if it has as many, it has the same. */
static bool same_readers(const struct readers *a, const struct readers *b)
{
    return slice_equal(a->peers.items, b->peers.items) && slice_equal(a->key_id, b->key_id) &&
           a->earlier_keys.len == b->earlier_keys.len && cid_equal(&a->under, &b->under) &&
           a->history.len == b->history.len && slice_equal(a->back.items, b->back.items);
}

static bool same_rules(const struct descriptor *a, const struct descriptor *b)
{
    return same_rule(&a->publishers, &b->publishers) && same_rule(&a->requesters, &b->requesters) &&
           same_readers(&a->readers, &b->readers) && a->linking == b->linking &&
           a->retain.size_bytes == b->retain.size_bytes && a->retain.age_ms == b->retain.age_ms &&
           slice_equal(a->subtopics.items, b->subtopics.items);
}

enum alder_status draft_sign(struct descriptor **out, const struct descriptor_draft *draft,
                             const struct signing *signing, struct alder_error *err)
{
    SCOPED(encoding_free) struct encoding encoding = {.form = form_begin(draft->name)};
    TRY(encode(&encoding, draft, signing, err));
    TRY(descriptor_decode(out, buffer_view(&encoding.parts[SIGNED]), err));
    if (draft->previous != NULL && same_rules(*out, draft->previous)) {
        descriptor_release(*out);
        *out = NULL;
    }
    return ALDER_OK;
}
