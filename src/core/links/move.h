/* Moving a link to a better connection, without the modules above noticing. Each end ends every lane of the old
 * connection with a marker, and holds what follows until the other has echoed that marker on the new one. Lanes move
 * one by one, so control does not wait for the bulk that a slow relay still has to carry. */
#ifndef ALDER_CORE_LINKS_MOVE_H
#define ALDER_CORE_LINKS_MOVE_H

#include "core/links/links.h"

/* Whether a direct connection of that scope would be better than this one. A link only ever moves to a better
 * connection, so it cannot flap. */
bool move_would_gain(const struct connection *from, enum address_scope scope);
bool move_is_better(const struct connection *connection, const struct connection *than);

/* Makes a connection that is greeting the remote's link. Only the end that chooses links calls this, and not during
 * another move. False, with the connection doomed, when memory runs out. */
bool move_begin(struct links *links, struct remote *remote, struct connection *to);

enum move_news {
    MOVE_QUIET,
    MOVE_BEGUN,    /* By the other end. The remote has its new connection. */
    MOVE_RELEASED, /* A lane takes messages again. */
};

/* Takes a marker or an echo that came on one of the remote's connections. A failure means that it was malformed. */
enum alder_status move_receive(struct links *links, struct remote *remote, struct connection *on,
                               struct envelope *envelope, enum move_news *news);
/* The best connection that was offered during a move that has now ended, or NULL. */
struct connection *move_next_offer(const struct links *links, const struct remote *remote);
/* Whether a link moves, or its other end may have begun to move it. Closing now could lose what was last sent on it. */
bool move_is_under_way(const struct links *links);
/* Before any connection is removed. If a move cannot do without it, dooms the other. */
void move_on_end(struct links *links, struct connection *connection);

#endif
