#include "topic/history/write/newer.h"

#include "topic/history/graph/transaction.h"
#include "topic/history/graph/writer.h"
#include "topic/history/tables/outdated.h"
#include "topic/rules/features.h"

enum alder_status history_screen_rules(struct history *h, struct slice descriptor, struct alder_error *err)
{
    if (h->is_outdated)
        return outdated_check(&h->view, err);
    enum alder_status status = features_prove_unknown(descriptor, &h->view.state.id, h->node->verifier, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    TRY(transaction_begin(h, err));
    writer_put(h, key_start(writer_number(h), SECTION_FEATURES), descriptor.data, descriptor.len);
    TRY(transaction_finish(h, ALDER_OK, err));
    h->is_outdated = true;
    return outdated_check(&h->view, err);
}

/* Empty if there is none. The rest of the bundle may be of a later form. */
static struct slice descriptor_in(struct slice bundle)
{
    struct dag_reader reader = dag_reader_of(bundle, NULL);
    dag_read_array(&reader);
    dag_read_bytes(&reader);
    return dag_read_bytes(&reader);
}

enum alder_status history_screen_parcel(struct history *h, const struct parcel *parcel, struct alder_error *err)
{
    if (peer_id_is_none(&h->view.state.owner))
        return ALDER_OK;
    struct dag_reader witnesses = dag_reader_of(parcel->witnesses.items, NULL);
    for (size_t i = 0; i < min_size(parcel->witnesses.count, WITNESSES_MAX); i++)
        TRY(history_screen_rules(h, descriptor_in(dag_skip(&witnesses)), err));
    return history_screen_rules(h, descriptor_in(parcel->bundle), err);
}

bool history_is_outdated(const struct history *h)
{
    return h->is_outdated;
}
