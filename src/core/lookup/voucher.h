/* An owner's word that a node provides one of its services, which is the value of that node's provider record. Holders
 * can check a voucher without knowing the service's name, and so keep impostors' records from pushing it out. */
#ifndef ALDER_CORE_LOOKUP_VOUCHER_H
#define ALDER_CORE_LOOKUP_VOUCHER_H

#include "dht/records.h"
#include "event/signature.h"

/* These are its bytes on the wire, where a root's ends before the certificate. */
struct voucher {
    struct peer_id owner;
    struct node_id name; /* The digest of the service's name. */
    uint8_t signature[SIGNATURE_SIZE];
    struct certificate certificate;
};

/* The key of an owned service's records. */
struct node_id voucher_key(const struct peer_id *owner, const struct node_id *name);
enum alder_status voucher_make(struct voucher *out, const struct identity *owner, const struct node_id *name,
                               const struct node_id *provider, struct alder_error *err);
struct slice voucher_view(const struct voucher *voucher);
/* Whether the record's value is a voucher for its node, signed by the owner of the service with that key. */
bool voucher_read(struct voucher *out, const struct verifier *verifier, const struct node_id *key,
                  const struct record *record);

#endif
