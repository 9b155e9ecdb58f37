/* topic show and topic list. */
#include <inttypes.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"
#include "cli/topics/display.h"
#include "json/info.h"

static void print_peer(const char *label, const struct alder_peer *peer, const struct alder_names *names)
{
    output_text("%-14s", label);
    display_peer(false, display_name(names, peer), peer);
}

static void print_audience(const char *label, const struct alder_peer_list *list, const char *nobody,
                           const struct alder_names *names)
{
    if (list->audience != ALDER_AUDIENCE_LISTED)
        output_field(label, "%s", list->audience == ALDER_AUDIENCE_ANYONE ? "anyone" : nobody);
    for (size_t i = 0; list->audience == ALDER_AUDIENCE_LISTED && i < list->count; i++)
        print_peer(i == 0 ? label : "", &list->peers[i], names);
}

static void print_retention(const char *label, struct alder_retention retain)
{
    if (retain.seconds > 0)
        output_field(label, "the last %s", value_duration_text(retain.seconds * 1000).text);
    else if (retain.bytes > 0 && retain.bytes != ALDER_RETAIN_ALL)
        output_field(label, "the last %s", value_size_text(retain.bytes).text);
    else
        output_field(label, "everything");
}

static void print_rules(const struct alder_descriptor *rules, const struct alder_names *names)
{
    output_field("version", "%" PRIu64 "  %s", rules->version, value_cid_text(&rules->cid).text);
    if (rules->admins.count > 0 || rules->device)
        print_peer("written by", rules->signer, names);
    if (rules->device)
        output_field("on device", "%s", value_peer_text(rules->device).text);
    if (rules->admins.count > 0)
        print_audience("admins", &rules->admins, "none", names);
    print_audience("publishers", &rules->publishers, "the owner", names);
    print_audience("requests", &rules->requesters, "nobody", names);
    print_audience("readers", &rules->readers, "the publishers", names);
    if (rules->readers.count > 0)
        output_field("history", "%s",
                     rules->history == ALDER_HISTORY_JOINED ? "joined: a reader gets what is said while it is one"
                                                            : "all: a new reader gets everything");
    output_field("linking", "%s", rules->linking == ALDER_LINKING_CUSTOM ? "custom" : "last-seen");
    if (rules->ephemeral)
        output_field("retain", "nothing: it is ephemeral");
    else
        print_retention("retain", rules->retain);
    for (size_t i = 0; i < rules->subtopics.count; i++)
        output_field(i == 0 ? "sub-topics" : "", "%s", rules->subtopics.items[i]);
}

static void print_history(const struct alder_topic_info *info)
{
    output_field("events", "%" PRIu64 " in %s, %s", info->events, value_count_text(info->seals, "seal").text,
                 value_size_text(info->bytes - info->file_bytes).text);
    output_field("heads", "%" PRIu64, info->heads);
    output_field("forks", "%" PRIu64, info->forks);
    output_field("pending", "%s", value_count_text(info->pending, "request").text);
    if (info->refused > 0)
        output_field("refused", "%s of mine; --refused shows what and why",
                     value_count_text(info->refused, "request").text);
    if (info->withdrawn > 0)
        output_field("withdrawn", "%" PRIu64, info->withdrawn);
    if (info->invalid > 0)
        output_field("invalid", "%" PRIu64, info->invalid);
    if (info->missing > 0)
        output_field("missing", "%s whose deletion does not stand; this node asks the members for them",
                     value_count_text(info->missing, "event").text);
    const struct alder_retention asked = info->descriptor ? info->descriptor->retain : (struct alder_retention){0};
    if (info->retain.bytes != asked.bytes || info->retain.seconds != asked.seconds)
        print_retention("kept here", info->retain);
    if (info->floor_us > 0) {
        char floor[ALDER_TIME_TEXT_SIZE];
        alder_time_text(floor, info->floor_us);
        output_field("starts at", "%s; retention dropped what came before", floor);
    }
}

static void print_standing(const struct alder_topic_info *info)
{
    output_field("joined", "%s%s",
                 info->leaving  ? "until a member has heard that you left"
                 : info->joined ? "yes"
                                : "no",
                 info->kept ? "; kept for others" : "");
    if (info->excluded)
        output_field("excluded",
                     "a member says that no identity here is among the readers now, or that this device is revoked");
    output_field("members", "%" PRIu64 " linked now", info->members);
    if (info->caught_up)
        output_field("caught up", "yes");
    else if (info->caught_up_ago_ms == UINT64_MAX)
        output_field("caught up", "never");
    else
        output_field("caught up", "%s ago", value_duration_text(info->caught_up_ago_ms).text);
    output_field("my events", "%" PRIu64 " only here; %s known to hold %s", info->only_here,
                 value_count_text(info->stored_by, "other node").text, info->left_behind ? "the rest" : "them all");
    if (info->left_behind > 0)
        output_field("left behind", "%s of mine, too old for the other members to take",
                     value_count_text(info->left_behind, "event").text);
}

static void print_files(const struct alder_topic_info *info)
{
    if (info->files > 0 || info->files_only_here > 0) {
        output_field("files", "%" PRIu64 ", of which %s is here; %" PRIu64 " yet to be fetched", info->files,
                     value_size_text(info->file_bytes).text, info->files_wanted);
        output_field("my files", "%" PRIu64 " only here; %" PRIu64 " of those on the way to another node",
                     info->files_only_here, info->files_being_taken);
    }
    if (info->fetches_files == ALDER_FILES_ALL || info->fetches_files == ALDER_FILES_NONE)
        output_field("fetches", "%s", info->fetches_files == ALDER_FILES_ALL ? "all files" : "files only when asked");
    else
        output_field("fetches", "files of up to %s, and others when asked", value_size_text(info->fetches_files).text);
}

static void print_topic(const struct alder_topic_info *info, const struct alder_names *names)
{
    output_field("topic", "%s", info->topic);
    output_field("id", "%s", value_cid_text(&info->id).text);
    if (info->owner)
        print_peer("owner", info->owner, names);
    else
        output_field("owner", "none: the rules follow from the name");
    if (info->needs)
        output_field("needs", "a newer alder, since its latest rules use \"%s\"", info->needs);
    if (info->descriptor)
        print_rules(info->descriptor, names);
    else if (!info->needs)
        output_field("rules", "%s",
                     info->excluded ? "shown only to its readers" : "not here yet; 'alder sync' fetches them");
    if (info->left.count > 0)
        print_audience("left", &info->left, "nobody", names);
    print_history(info);
    print_standing(info);
    print_files(info);
}

static enum alder_status show_topic(struct cli *cli, const char *topic, const struct alder_names *names,
                                    struct alder_error *err)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    TRY(alder_topic_info(cli->node, topic, &info, err));
    if (cli->json) {
        TRY(json_put_topic(output_buffer(), info, err));
        output_end_line();
    } else {
        print_topic(info, names);
    }
    return ALDER_OK;
}

static enum alder_status show_versions(struct cli *cli, const char *topic, const struct alder_names *names,
                                       struct alder_error *err)
{
    SCOPED_RESULT struct alder_descriptors *versions = NULL;
    TRY(alder_topic_versions(cli->node, topic, &versions, err));
    for (size_t i = 0; i < versions->count; i++) {
        if (cli->json)
            TRY(json_put_version(output_buffer(), versions->items[i], err));
        else
            print_rules(versions->items[i], names);
        if (cli->json || i + 1 < versions->count)
            output_end_line();
    }
    return ALDER_OK;
}

static void print_refusal(const struct alder_refusal *refusal, const struct alder_names *names)
{
    const struct alder_event *request = refusal->request;
    output_field("refused", "%s", refusal->reason);
    if (!request)
        return;
    print_peer("author", &request->author, names);
    output_field("asked", "%s", request->created);
    if (request->subject)
        output_field("subject", "%s", request->subject);
    output_escape(output_buffer(), (struct slice){request->payload.data, request->payload.len});
    output_end_line();
}

static void put_refusal(struct buffer *out, const struct alder_refusal *refusal)
{
    json_put_open(out, NULL, '{');
    json_put_text(out, "reason", refusal->reason);
    const struct alder_event *request = refusal->request;
    if (request) {
        json_put_peer(out, "author", &request->author);
        json_put_cid(out, "parent", request->parent);
        json_put_text(out, "created", request->created);
        json_put_text(out, "subject", request->subject);
        json_put_headers(out, "headers", request->headers, request->header_count);
        json_put_payload(out, request->payload);
    }
    json_put_close(out, '}');
}

static enum alder_status show_refused(struct cli *cli, const char *topic, const struct alder_names *names,
                                      struct alder_error *err)
{
    struct alder_refusal *refusal;
    enum alder_status status;
    for (uint64_t after = 0; (status = alder_refusal_next(cli->node, topic, after, &refusal, err)) == ALDER_OK;) {
        if (cli->json)
            put_refusal(output_buffer(), refusal);
        else
            print_refusal(refusal, names);
        output_end_line();
        after = refusal->number;
        alder_free(refusal);
    }
    return end_is_ok(status);
}

static enum alder_status run_show(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *topic = NULL;
    TRY(cli_exclude(cli, "versions", "refused", err));
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    SCOPED_RESULT struct alder_names *names = NULL;
    if (!cli->json)
        TRY(alder_names(cli->node, &names, err));
    if (cli_has(cli, "refused"))
        return show_refused(cli, topic, names, err);
    return (cli_has(cli, "versions") ? show_versions : show_topic)(cli, topic, names, err);
}

static enum alder_status run_list(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_strings *topics = NULL;
    TRY(alder_topic_list(cli->node, cli_argument(cli, 0), &topics, err));
    for (size_t i = 0; i < topics->count; i++) {
        if (cli->json)
            TRY(show_topic(cli, topics->items[i], NULL, err));
        else
            output_line("%s", topics->items[i]);
    }
    return ALDER_OK;
}

const struct command command_topic_show = {
    .name = "topic show",
    .arguments = "TOPIC",
    .summary = "show a topic's rules, and where this node stands",
    .example = "alder topic show news",
    .options = {{"versions", OPTION_FLAG, .help = "every version of the rules, oldest first"},
                {"refused", OPTION_FLAG,
                 .help = "this node's requests that were refused in the last 14 days, and why"}},
    .run = run_show,
};

const struct command command_topic_list = {
    .name = "topic list",
    .arguments = "[PATTERN]",
    .summary = "list the topics that this node holds",
    .details = "In PATTERN, * is one part of a dotted name, and a final # is any number of them.",
    .example = "alder topic list 'sensors.*'",
    .run = run_list,
};
