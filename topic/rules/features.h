/* Features: what an owner's descriptor says that its reader must understand. This release knows none. */
#ifndef ALDER_TOPIC_RULES_FEATURES_H
#define ALDER_TOPIC_RULES_FEATURES_H

#include "event/cid.h"
#include "event/signature.h"

/* Both read no more of an encoded descriptor than they need, since the rest may be of a later form. */

/* The first feature that it names and this release lacks; false if there is none. The name is borrowed, and untrusted.
 */
bool features_find_unknown(struct slice *name, struct slice descriptor);
/* ALDER_OK if it names such a feature, is of that topic, and its owner's root has signed it. ALDER_MALFORMED if only
 * the signature fails, and otherwise ALDER_END. */
enum alder_status features_prove_unknown(struct slice descriptor, const struct cid *topic,
                                         const struct verifier *verifier, struct alder_error *err);

#endif
