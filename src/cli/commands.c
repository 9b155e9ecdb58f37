#include "cli/commands.h"

/* In the order of the help. */
const struct command *const commands[] = {
    /* clang-format off */
    &command_pub, &command_sub, &command_log, &command_sync, &command_tree, &command_get,
    &command_topic_create, &command_topic_update, &command_topic_show, &command_topic_list,
    &command_topic_join, &command_topic_leave, &command_topic_invite,
    &command_id, &command_id_new, &command_id_list, &command_id_export, &command_id_import,
    &command_contact_add, &command_contact_list, &command_contact_remove,
    &command_contact_block, &command_contact_unblock, &command_contact_blocked,
    &command_node, &command_status, &command_peers, &command_peers_forget, &command_network_key,
    &command_group_list, &command_group_reset, &command_group_delete, &command_buckets,
    &command_request, &command_reply, &command_chat,
#ifdef ALDER_GATEWAY
    &command_web, &command_token_create, &command_token_list, &command_token_revoke,
#endif
    &command_verify, &command_export, &command_import, &command_backup,
    &command_sim,
    &command_help, &command_version, &command_manual, &command_completions,
    NULL,
    /* clang-format on */
};

const struct option common_options[] = {
    {"data", OPTION_FOLDER, "DIR",
     .help = "the data folder, made on first use (default $ALDER_DATA, else $XDG_DATA_HOME/alder)", .letter = 'd'},
    {"json", OPTION_FLAG, .help = "print one JSON object a line"},
    {"as", OPTION_TEXT, "NAME", .help = "the identity that acts (default me)", .in_config = true},
    {"peer", OPTION_TEXT, "HOST:PORT", .help = "a node to join through; it is remembered and retried", .repeats = true,
     .in_config = true},
    {"listen", OPTION_TEXT, "HOST:PORT",
     .help = "where to listen (default 127.0.0.1:4817, or a free port; port 0 picks one)", .in_config = true},
    {"lan", OPTION_FLAG, .help = "listen on every interface, and find peers on the local network", .in_config = true},
    {"offline", OPTION_FLAG, .help = "use no network", .in_config = true},
    {"network-key", OPTION_FILE, "FILE", .help = "link only with nodes that hold this key; it is remembered",
     .in_config = true},
    {"topic-quota", OPTION_SIZE, "SIZE", .help = "the most disk that one topic may take here", .in_config = true},
    {"fanout-on-write-limit", OPTION_NUMBER, "N", .help = "send no inbox pointers in conversations with more members",
     .in_config = true},
    {"strict", OPTION_FLAG, .help = "never take a bare name for an open topic", .in_config = true},
    {"timeout", OPTION_SECONDS, "SECONDS",
     .help = "give up after this long; for pub, counted from the end of its input"},
    {"help", OPTION_FLAG, .help = "show how to use the command", .letter = 'h'},
    {"version", OPTION_FLAG, .help = "print the version", .letter = 'V'},
    {0},
};
