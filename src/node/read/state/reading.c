#include "node/read/state/reading.h"

#include "base/nfc.h"

void reading_free(struct value_reading *reading)
{
    lease_close(&reading->lease);
    presenter_free(&reading->presenter);
    topic_access_free(&reading->access);
    buffer_free(&reading->storage);
    kept_seal_free(&reading->kept);
}

enum alder_status reading_begin(struct value_reading *reading, struct alder_error *err)
{
    enum alder_status status = ALDER_OK;
    if (!reading->lease.pool) {
        reading->text = topic_format(&reading->topic.owner, reading->topic.name.text);
        status = lease_open(&reading->lease, node_read_pool(reading->presenter.node), err);
    }
    if (status == ALDER_OK)
        status = history_view_open(&reading->view, &reading->lease.store, &reading->topic.id, err);
    TRY(status == ALDER_NOT_FOUND ? held_not_found(&reading->topic, err) : status);
    return presenter_update(&reading->presenter, &reading->access, &reading->view, err);
}

enum alder_status reading_end(struct value_reading *reading, enum alder_status outcome, struct alder_error *err)
{
    lease_end_read(&reading->lease);
    struct damage_site site = reading->damage;
    reading->damage = (struct damage_site){0};
    return damage_report_if_met(reading->presenter.node, outcome, &site, err);
}

bool reading_is_settled(const struct value_reading *reading)
{
    return topic_state_is_settled(&reading->view.state) && values_are_settled(&reading->view.state);
}

enum alder_status reading_find(struct value_reading *reading, struct slice subject, struct slot_row *out,
                               struct alder_error *err)
{
    struct topic_access *access = &reading->access;
    if (!access->keys && !(access->keys = calloc(1, sizeof *access->keys)))
        return error_no_memory(err);
    return values_find(&(struct key_holder){access->keys, &reading->view, &reading->presenter.keyring}, subject, out,
                       err);
}

/* Reads the write into reading->item, decrypted. */
static enum alder_status open_write(struct value_reading *reading, const struct slot_row *row, struct alder_error *err)
{
    struct alder_error cause;
    if (!slot_is_held(row) || (row->holding != HOLDING_SET && row->holding != HOLDING_UNSET))
        return ALDER_END;
    enum alder_status status =
        values_read(&reading->view, row, &reading->storage, &reading->item, &reading->damage.seal, err);
    if (!seal_key_is_zero(&reading->damage.seal))
        reading->damage.topic = reading->topic.id;
    TRY(status);
    status = presenter_decrypt(&reading->presenter, &reading->access, reading->view.store, &reading->item, &cause);
    if (status == ALDER_REJECTED || status == ALDER_MALFORMED)
        return ALDER_END;
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status reading_subject(struct value_reading *reading, const struct slot_row *row, struct buffer *out,
                                  struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer composed = {0};
    struct slice subject = label_view(&row->label);
    if (subject.len == 0)
        return ALDER_END;
    if (subject.len == LABEL_SIZE_MAX || subject.data[0] >= LABEL_PRIVATE) {
        TRY(open_write(reading, row, err));
        subject = reading->item.event.subject;
        TRY(nfc_apply(&subject, &composed, err));
    }
    buffer_append(out, subject.data, subject.len);
    return buffer_status(out, err);
}

enum alder_status reading_show(struct value_reading *reading, const struct slot_row *row, struct alder_error *err)
{
    uint64_t now_ms = node_now(reading->presenter.node).steady_ms;
    TRY(slot_has_value(row, now_ms) ? open_write(reading, row, err) : ALDER_END);
    if (row->holder.is_kept) {
        TRY(kept_seal_load(&reading->view, row->holder.arrival, &reading->kept, err));
        reading->item.position.seal = (struct seal_key){reading->kept.seal.clock, reading->kept.cid};
        reading->item.seal_device = reading->kept.seal.device;
    }
    /* The ttl as published lies in the seal, which is seldom read. */
    reading->item.ttl_ms = row->expires_ms != 0 ? row->expires_ms - now_ms : 0;
    TRY(presenter_show(&reading->presenter, reading->text.text, reading->view.store, &reading->item, err));
    for (size_t i = 0; i < row->conflict_count; i++)
        memcpy(reading->conflicts[i].bytes, row->conflicts[i].cid.bytes, CID_SIZE);
    reading->presenter.event.conflicts = row->conflict_count > 0 ? reading->conflicts : NULL;
    reading->presenter.event.conflict_count = row->conflict_count;
    return ALDER_OK;
}
