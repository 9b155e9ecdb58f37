#include "cli/commands/all.h"

extern const struct command command_pub, command_delete, command_sub, command_log, command_sync, command_tree,
    command_get, command_fetch;
extern const struct command command_set, command_unset, command_state;
extern const struct command command_topic_create, command_topic_update, command_topic_show, command_topic_list;
extern const struct command command_topic_join, command_topic_leave, command_topic_invite;
extern const struct command command_id, command_id_new, command_id_list, command_id_export, command_id_import,
    command_id_detach;
extern const struct command command_device_request, command_device_add, command_device_accept, command_device_list,
    command_device_revoke;
extern const struct command command_contact_add, command_contact_list, command_contact_remove, command_contact_block,
    command_contact_unblock, command_contact_blocked;
extern const struct command command_node, command_status, command_peers, command_peers_forget, command_network_key;
extern const struct command command_group_list, command_group_reset, command_group_delete, command_buckets;
extern const struct command command_request, command_reply, command_chat;
/* With ALDER_GATEWAY. */
extern const struct command command_web, command_token_create, command_token_list, command_token_revoke;
extern const struct command command_verify, command_export, command_inventory, command_import, command_backup;
extern const struct command command_sim;
extern const struct command command_help, command_version, command_manual, command_completions;

const struct command *const all_commands[] = {
    /* clang-format off */
    &command_pub, &command_delete, &command_sub, &command_log, &command_fetch,
    &command_set, &command_unset, &command_state,
    &command_sync, &command_tree, &command_get,
    &command_topic_create, &command_topic_update, &command_topic_show, &command_topic_list,
    &command_topic_join, &command_topic_leave, &command_topic_invite,
    &command_id, &command_id_new, &command_id_list, &command_id_export, &command_id_import, &command_id_detach,
    &command_device_request, &command_device_add, &command_device_accept, &command_device_list, &command_device_revoke,
    &command_contact_add, &command_contact_list, &command_contact_remove,
    &command_contact_block, &command_contact_unblock, &command_contact_blocked,
    &command_node, &command_status, &command_peers, &command_peers_forget, &command_network_key,
    &command_group_list, &command_group_reset, &command_group_delete, &command_buckets,
    &command_request, &command_reply, &command_chat,
#ifdef ALDER_GATEWAY
    &command_web, &command_token_create, &command_token_list, &command_token_revoke,
#endif
    &command_verify, &command_export, &command_inventory, &command_import, &command_backup,
    &command_sim,
    &command_help, &command_version, &command_manual, &command_completions,
    NULL,
    /* clang-format on */
};
