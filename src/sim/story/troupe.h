/* Who is in a story: a fixed set of roles around one owned topic, and what their users can do. */
#ifndef ALDER_SIM_STORY_TROUPE_H
#define ALDER_SIM_STORY_TROUPE_H

#include "sim/run/stage.h"
#include "topic/history/read/replay.h"
#include "topic/rules/change.h"

/* Up to ROLE_STRANGER each is a peer of its own, and its node holds the root. */
enum role {
    ROLE_OWNER,
    ROLE_ANN,        /* An admin, */
    ROLE_BEN,        /* and another. */
    ROLE_CAROL,      /* In an ordered plan she may only request. */
    ROLE_DAVE,       /* A member that only reads, and that some stories remove. */
    ROLE_INSIDER,    /* A member that sides with the thief. */
    ROLE_NEWCOMER,   /* Added during the story. */
    ROLE_ACCOMPLICE, /* Added by nobody but the thief. */
    ROLE_STRANGER,
    ROLE_KEEPER,
    ROLE_ROOT_COPY, /* The rest are nodes of one of the peers above. */
    ROLE_PHONE,
    ROLE_TABLET,
    ROLE_OLD_PHONE, /* The phone's folder as it once was. */
    ROLE_COUNT,
};

struct player {
    enum role role;
    enum role peer; /* Whom it acts as. */
    struct cluster_node *node;
    bool dishonest;
    bool is_cut_off;             /* For a stolen device: its work from now on must fall. */
    struct live_position cursor; /* Of its subscriber. */
    bool has_news;               /* For that subscriber. */
};

/* A version that an honest node wrote to add or remove one peer. Zeroed is none. */
struct decision {
    struct descriptor_ref version;
    uint64_t made_us;
};

struct troupe {
    struct stage *stage;
    struct topic_name name;
    struct cid topic;
    struct player players[ROLE_COUNT];
    struct decision added[ROLE_COUNT], removed[ROLE_COUNT]; /* By peer. One who has both was removed first. */
    bool ousted[ROLE_COUNT];                                /* The thief has written a version without that peer. */
};

#define FOR_EACH_PLAYER(each, troupe)                                                                                  \
    for (struct player * (each) = (troupe)->players; (each) < (troupe)->players + ROLE_COUNT; (each)++)

/* Gives every role a stopped node, whose traits hold the context. False when memory runs out. */
bool troupe_open(struct troupe *troupe, struct stage *stage, void *context);
/* Makes a node that has not run yet a device of that peer, or gives it the key of another node. */
void troupe_make_device(struct troupe *troupe, enum role device, enum role peer);
void troupe_copy_key(struct troupe *troupe, enum role to, enum role from);
/* Starts the node, tells it of some others and joins the topic. Does nothing to one that runs. */
void troupe_start(struct troupe *troupe, enum role role);
/* Kills the node, and starts it on a copy of that disk. */
void troupe_restore(struct troupe *troupe, enum role role, const struct memory_store *disk);

/* The first version lists the roles before ROLE_NEWCOMER. */
void troupe_create_topic(struct troupe *troupe, enum role by);
void troupe_add(struct troupe *troupe, enum role by, enum role peer);
void troupe_remove(struct troupe *troupe, enum role by, enum role peer);
/* What `alder device add` and `alder device revoke` do on a running node with the root. */
void troupe_certify(struct troupe *troupe, enum role by, enum role device);
void troupe_revoke(struct troupe *troupe, enum role by, enum role device);
bool troupe_only_requests(const struct troupe *troupe, enum role peer);
/* Whether the honest versions, taken together, list that peer. */
bool troupe_lists(const struct troupe *troupe, enum role peer);

const char *player_name(const struct player *player);
const struct peer_id *player_id(const struct player *player);
bool player_runs(const struct player *player);
/* An honest node that is running, and whose peer should be listed. */
bool troupe_has_member(const struct troupe *troupe, const struct player *player);
/* NULL while it is stopped. Use it at once. */
struct replica *troupe_replica(const struct troupe *troupe, const struct player *player);

/* The rest look at what a node has committed. False, or NULL, if it does not hold the topic. */
bool troupe_view(const struct troupe *troupe, const struct player *player, struct history_view *out);
/* The caller releases it. */
struct descriptor *troupe_rules(const struct troupe *troupe, const struct player *player);
bool troupe_knows_decision(const struct troupe *troupe, const struct player *player, const struct decision *decision);
/* Whether the rules that it holds let that peer publish. */
bool troupe_lets_publish(const struct troupe *troupe, const struct player *player, enum role peer);
bool player_knows_revocation(const struct player *player, const struct player *device);
/* Of a cut that the root signed. */
bool troupe_knows_cut(const struct troupe *troupe, const struct player *player, const struct player *device);

#endif
