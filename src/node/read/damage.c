#include "node/read/damage.h"

struct damage_site damage_site_of(const struct merge *merge)
{
    for (size_t i = 0; i < merge->sources.count; i++) {
        const struct source *source = merge->sources.items[i];
        struct replay_fault fault = source->replay ? replay_fault(source->replay) : (struct replay_fault){0};
        if (!seal_key_is_zero(&fault.seal))
            return (struct damage_site){source->topic.id, fault.seal, fault.awaited};
    }
    return (struct damage_site){0};
}

enum alder_status damage_read_through(struct merge *merge, damage_read *read, void *context, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    struct alder_error cause, reported;
    struct damage_site site = {0};
    reported.message[0] = '\0';
    enum alder_status status = read(context, false, deadline_ms, &cause);
    while (status == ALDER_CORRUPT) {
        database_end_read(merge->database);
        bool was_awaited = site.awaited;
        site = damage_site_of(merge);
        if (site.awaited == was_awaited && strcmp(cause.message, reported.message) == 0) {
            status = site.awaited ? ALDER_END : status;
            break;
        }
        reported = cause;
        TRY(damage_report(merge->presenter.node, &site, deadline_ms, err));
        for (size_t i = 0; !site.awaited && i < merge->sources.count; i++)
            source_rewind(merge->sources.items[i]);
        status = read(context, !site.awaited, deadline_ms, &cause);
    }
    return status == ALDER_OK || status == ALDER_END ? status : error_set(err, status, "%s", cause.message);
}
