#include "tests/topic/history/sample_records.h"

#include "tests/event/samples.h"
#include "tests/support/test.h"

static struct alder_error err;
static struct buffer encoded;

static const struct topic_record *decoded(void)
{
    static struct topic_record record;
    assert_ok(topic_record_decode(&record, buffer_view(&encoded), &err));
    return &record;
}

const struct topic_record *sample_certificate(const struct identity *root, const struct peer_id *device)
{
    struct certificate certificate = certificate_make(root, device);
    buffer_clear(&encoded);
    topic_record_write_certificate(&encoded, &root->id, &certificate);
    return decoded();
}

const struct topic_record *sample_revocation(const struct identity *root, const struct peer_id *device)
{
    buffer_clear(&encoded);
    topic_record_write_revocation(&encoded, root, device);
    return decoded();
}

const struct topic_record *sample_record(uint64_t kind, const struct cid *topic, const struct identity *signer,
                                         size_t filler, const struct peer_id *revoked)
{
    static uint64_t made;
    struct buffer fields = {0};
    dag_write_map(&fields, revoked ? 3 : 2);
    dag_write_text(&fields, slice_from_text("n"));
    dag_write_uint(&fields, ++made);
    dag_write_text(&fields, slice_from_text("pad"));
    dag_write_bytes(&fields, sample_filler(filler));
    if (revoked) {
        dag_write_text(&fields, slice_from_text("revoked"));
        dag_write_bytes(&fields, (struct slice){revoked->bytes, PEER_ID_SIZE});
    }
    buffer_clear(&encoded);
    assert_ok(topic_record_encode(&encoded, kind, topic, buffer_view(&fields), signer, &err));
    buffer_free(&fields);
    return decoded();
}

struct peer_id sample_key(uint64_t number)
{
    struct peer_id key = {{1}};
    bytes_put_uint(key.bytes + 1, 8, number);
    return key;
}
