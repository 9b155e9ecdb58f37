#include "core/services/name.h"

#include "core/lookup/keys.h"
#include "core/lookup/voucher.h"

struct node_id service_digest(struct slice text)
{
    return keys_of_text("alder service:", text);
}

void service_name_init(struct service_name *out, struct slice text)
{
    *out = (struct service_name){.digest = service_digest(text)};
    memcpy(out->text, text.data, text.len);
    bool owned = out->text[0] == '@' && out->text[1 + PEER_ID_TEXT_LEN] == '/' &&
                 peer_id_parse(&out->owner, (struct slice){text.data + 1, PEER_ID_TEXT_LEN}, NULL) == ALDER_OK;
    out->key = owned ? voucher_key(&out->owner, &out->digest) : out->digest;
}
