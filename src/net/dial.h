/* Dialling: from a name to its addresses, which are raced as in RFC 8305. Each address gets a carrier, and the first to
 * be answered runs on alone. So the race also gets past an address that takes the connection and then says nothing. */
#ifndef ALDER_NET_DIAL_H
#define ALDER_NET_DIAL_H

#include "net/carrier.h"

struct dial;

/* Ends the dial, with either a carrier that is up and now the callee's, or a cause that names the endpoint. */
typedef void dial_done(void *context, struct carrier *carrier, const struct alder_error *cause);

/* `done` is never called from inside this call. NULL if memory ran out. */
struct dial *dial_start(struct carrier_pool *pool, const struct endpoint *endpoint, dial_done *done, void *context);
/* Instead of `done`. Accepts NULL. */
void dial_cancel(struct dial *dial);

#endif
