#include "node/topic_ref.h"

#include <sodium.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "net/endpoint.h"

enum { INVITE_LEN_MAX = 4096 };

static const char SCHEME[] = "alder://";

struct topic_ref topic_ref_of(const struct peer_id *owner, const struct topic_name *name)
{
    return (struct topic_ref){.id = topic_id_of(owner, name->text), .owner = *owner, .name = *name};
}

struct topic_ref topic_ref_of_user(enum name_kind kind, const struct peer_id *user)
{
    struct topic_name name = name_for_users(kind, user, NULL);
    return topic_ref_of(&(struct peer_id){{0}}, &name);
}

enum alder_status topic_ref_decode(struct topic_ref *out, const struct peer_id *owner, struct slice name,
                                   struct alder_error *err)
{
    struct topic_name decoded;
    TRY(name_decode(&decoded, name, err));
    TRY(name_check_owner(decoded.text, owner, err));
    *out = topic_ref_of(owner, &decoded);
    return ALDER_OK;
}

struct topic_text topic_format(const struct peer_id *owner, const char *name)
{
    struct topic_text out;
    snprintf(out.text, sizeof out.text, "@%s/%s", peer_id_is_none(owner) ? "open" : peer_id_format(owner).text, name);
    return out;
}

/* A final full stop is encoded, so that a bare one can only be the sentence's. */
static bool stands_for_itself(const char *at)
{
    return (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') || (*at >= '0' && *at <= '9') || *at == '-' ||
           *at == '_' || (*at == '.' && at[1] != '\0');
}

void invite_write(struct buffer *out, const struct topic_ref *topic, const struct text_list *addresses)
{
    buffer_append_text(out, SCHEME);
    for (size_t i = 0; i < addresses->count; i++) {
        buffer_append_text(out, i > 0 ? "," : "");
        buffer_append_text(out, addresses->items[i]);
    }
    buffer_append_text(out, "/");
    buffer_append_text(out, topic_format(&topic->owner, "").text);
    for (const char *at = topic->name.text; *at; at++) {
        char encoded[4];
        snprintf(encoded, sizeof encoded, stands_for_itself(at) ? "%c" : "%%%02X", (unsigned char)*at);
        buffer_append_text(out, encoded);
    }
    buffer_append_byte(out, '\0');
}

static const char *skip_opening(const char *text)
{
    struct slice trimmed = text_trim(slice_from_text(text));
    const char *start = trimmed.len > 0 ? (const char *)trimmed.data : "";
    return start + strspn(start, "<(\"'`");
}

bool invite_recognize(const char *text)
{
    return strncasecmp(skip_opening(text), SCHEME, strlen(SCHEME)) == 0;
}

/* Copies what follows the scheme, without line breaks, their indentation and closing punctuation. */
static enum alder_status unwrap(char out[INVITE_LEN_MAX + 1], const char *text, struct alder_error *err)
{
    if (strlen(text) > INVITE_LEN_MAX)
        return error_set(err, ALDER_INVALID, "it is longer than %d bytes", INVITE_LEN_MAX);
    size_t len = 0;
    for (const char *at = skip_opening(text) + strlen(SCHEME); *at;) {
        if (*at == '\r' || *at == '\n')
            at += strspn(at, " \t\r\n");
        else
            out[len++] = *at++;
    }
    while (len > 0 && strchr(" \t>)\"'`.,;!?", out[len - 1]))
        len--;
    out[len] = '\0';
    if (strpbrk(out, " \t"))
        return error_set(err, ALDER_INVALID, "it has a space in it; give the link alone");
    return ALDER_OK;
}

/* In place. */
static enum alder_status percent_decode(char *text, struct alder_error *err)
{
    for (const char *at = text; *at; text++) {
        uint8_t byte = (uint8_t)*at++;
        if (byte == '%') {
            if (strnlen(at, 2) < 2 || sodium_hex2bin(&byte, 1, at, 2, NULL, NULL, NULL) != 0 || byte == 0)
                return error_set(err, ALDER_INVALID, "\"%%%.2s\" is not a percent-encoded character", at);
            at += 2;
        }
        *text = (char)byte;
    }
    *text = '\0';
    return ALDER_OK;
}

static enum alder_status read_addresses(struct text_list *out, char *text, struct alder_error *err)
{
    for (char *rest, *one = strtok_r(text, ",", &rest); one; one = strtok_r(NULL, ",", &rest)) {
        struct endpoint endpoint;
        TRY(endpoint_parse(&endpoint, one, err));
        if (!text_list_add(out, slice_from_text(one)))
            return error_no_memory(err);
    }
    return ALDER_OK;
}

static enum alder_status read_parts(struct topic_ref *out, struct text_list *addresses, const char *text,
                                    struct alder_error *err)
{
    char link[INVITE_LEN_MAX + 1] = "";
    TRY(unwrap(link, text, err));
    TRY(percent_decode(link, err));
    char *rest = link;
    char *hosts = strsep(&rest, "/");
    char *owner_text = strsep(&rest, "/");
    if (!rest || owner_text[0] != '@')
        return error_set(err, ALDER_INVALID, "it does not end in /@OWNER/NAME; was it cut short?");
    struct peer_id owner = {0};
    struct topic_name name;
    if (strcasecmp(owner_text, "@open") != 0)
        TRY(peer_id_parse(&owner, slice_from_text(owner_text + 1), err));
    TRY(name_normalize(&name, slice_from_text(rest), NULL, err));
    TRY(name_check_owner(name.text, &owner, err));
    *out = topic_ref_of(&owner, &name);
    return read_addresses(addresses, hosts, err);
}

enum alder_status invite_read(struct topic_ref *out, struct text_list *addresses, const char *text,
                              struct alder_error *err)
{
    enum alder_status status = read_parts(out, addresses, text, err);
    if (status == ALDER_OK || status == ALDER_NO_MEMORY)
        return status;
    return error_wrap(err, ALDER_INVALID, "invite link");
}
