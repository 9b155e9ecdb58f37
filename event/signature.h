/* Signing objects, and checking signatures in batches. A signature covers a prefix that names the type of object,
 * then the object without that signature. A device puts its certificate in the object, as the field `device`, so that
 * every object is checked by itself. */
#ifndef ALDER_EVENT_SIGNATURE_H
#define ALDER_EVENT_SIGNATURE_H

#include <stdatomic.h>

#include "event/keys.h"

struct signature_check {
    struct peer_id signer;
    uint8_t signature[SIGNATURE_SIZE];
    struct slice message;
    bool holds;           /* The verifier's answer. */
    atomic_bool answered; /* For a verifier that answers later. */
};

/* Lets the driver choose how checks are done: on several cores, or from a memo. Without `await`, verify_many sets
 * `holds` on every check before it returns. With it, a check is the verifier's until it has been awaited. Where the
 * verifier or verify_many is NULL, the work is done in line. */
struct verifier {
    void (*verify_many)(void *context, struct signature_check *checks, size_t count);
    void *context;
    void (*await)(void *context, const struct signature_check *check);
};

/* One check, for verifiers to call. Thread-safe. */
bool signature_holds(const struct signature_check *check);

/* Zeroed is empty. seal_add_check and request_add_check each append one check, whose index is checks.count before the
 * call. After signature_batch_run its answer is checks.items[index].holds. */
struct signature_batch {
    ARRAY_OF(struct signature_check) checks;
    struct buffer messages;
    struct peer_id certified_peer; /* The last certificate that held, which a run of checks often shares. */
    struct certificate certified;
};

/* Fails only if memory ran out while checks were added; then read no answers. */
enum alder_status signature_batch_run(struct signature_batch *batch, const struct verifier *verifier,
                                      struct alder_error *err);
/* signature_batch_run in three steps, so that the caller can use the first answers while other cores find the rest.
 * After a start that succeeds, the batch must be finished before it is changed or freed. */
enum alder_status signature_batch_start(struct signature_batch *batch, const struct verifier *verifier,
                                        struct alder_error *err);
bool signature_batch_holds(const struct signature_batch *batch, const struct verifier *verifier, size_t index);
void signature_batch_finish(const struct signature_batch *batch, const struct verifier *verifier);
/* Runs the batch and frees it: ALDER_MALFORMED unless every signature holds. */
enum alder_status signature_batch_require(struct signature_batch *batch, const struct verifier *verifier,
                                          struct alder_error *err);
/* Empties it, keeping the allocations. */
void signature_batch_clear(struct signature_batch *batch);
void signature_batch_free(struct signature_batch *batch);

/* For modules that define objects: adds a check of what batch->messages has gained since it was `start` long. The
 * certificate is none if the peer's root has signed. */
void signature_batch_add(struct signature_batch *batch, size_t start, const struct peer_id *signer,
                         const struct certificate *certificate, const uint8_t signature[SIGNATURE_SIZE]);
/* Adds a check of an encoded map that keeps its signature under the key "signature". */
void signature_batch_add_object(struct signature_batch *batch, const char *prefix, struct slice object,
                                const struct peer_id *signer, const uint8_t signature[SIGNATURE_SIZE]);
/* The device that an encoded map names as its signer; none for the root. */
struct peer_id signature_device_of(struct slice object);
/* Appends the value of the field `device` for that signer, or nothing for a root. */
void signature_write_device(struct buffer *out, const struct identity *signer);
/* Signs an encoded map that has no signature yet, and has the signer's `device`. */
enum alder_status signature_make(uint8_t out[SIGNATURE_SIZE], const char *prefix, struct slice object,
                                 const struct identity *signer, struct alder_error *err);
/* Appends a map with both `device` and its signature, under the key "signature", added. */
enum alder_status signature_write_object(struct buffer *out, const char *prefix, struct slice object,
                                         const struct identity *signer, struct alder_error *err);

#endif
