/* Where a request may come from, and who makes it. Each check answers the request itself when it gives false. */
#ifndef ALDER_GATEWAY_HTTP_GUARD_H
#define ALDER_GATEWAY_HTTP_GUARD_H

#include "gateway/http/request.h"

/* Host and Origin: a page from elsewhere must not drive the gateway through the user's browser. */
bool guard_site(struct request *request);
/* Once it has a route. Sets request->caller. `session_key` is that of the sign-in link. */
bool guard_caller(struct request *request, const char *session_key);

struct ticket {
    char text[33];
};

/* A <video> or a link can send no header, and a URL gets copied about. So it carries this in place of the key: as
 * `ticket`, it signs in for that one argument of a route that takes tickets. */
struct ticket guard_ticket(const char *session_key, const char *argument);

#endif
