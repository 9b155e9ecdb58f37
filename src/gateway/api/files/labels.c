#include "gateway/api/files/labels.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/characters.h"

/* No HTML, SVG, XML, PDF, script or style. */
static const char *const PASSIVE_TYPES[] = {
    "image/avif",
    "image/gif",
    "image/jpeg",
    "image/png",
    "image/webp",
    "video/mp4",
    "video/ogg",
    "video/quicktime",
    "video/webm",
    "audio/aac",
    "audio/flac",
    "audio/mp4",
    "audio/mpeg",
    "audio/ogg",
    "audio/wav",
    "audio/webm",
    "text/plain; charset=utf-8",
};

static const char *passive_type(const char *claimed)
{
    size_t len = claimed ? strcspn(claimed, "; ") : 0;
    for (size_t i = 0; len > 0 && i < sizeof PASSIVE_TYPES / sizeof PASSIVE_TYPES[0]; i++)
        if (strcspn(PASSIVE_TYPES[i], ";") == len && strncasecmp(PASSIVE_TYPES[i], claimed, len) == 0)
            return PASSIVE_TYPES[i];
    return NULL;
}

/* Its last part, neither hidden nor an option, with '_' for whatever a file system, a header or a screen would act on.
 */
static void clean_name(char out[LABELS_NAME_MAX + 1], const char *name)
{
    for (const char *slash; (slash = strpbrk(name, "/\\"));)
        name = slash + 1;
    name += strspn(name, ".- ");
    size_t used = 0;
    for (size_t len; *name; name += len) {
        int32_t character = characters_first(slice_from_text(name), &len);
        if (used + len > LABELS_NAME_MAX)
            break;
        if (character < 0 || characters_is_control(character) || strchr("\":*?<>|%;", *name)) {
            out[used++] = '_';
        } else {
            memcpy(out + used, name, len);
            used += len;
        }
    }
    (void)snprintf(out + used, LABELS_NAME_MAX + 1 - used, "%s", used > 0 ? "" : "file");
}

static bool needs_no_escape(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           strchr("-._", byte);
}

void labels_of(struct labels *out, const struct alder_file *file, bool saves)
{
    const char *type = passive_type(file->type);
    out->type = type ? type : "application/octet-stream";
    char name[LABELS_NAME_MAX + 1];
    clean_name(name, file->name ? file->name : "");
    /* RFC 6266: in ASCII, and then exactly. */
    char *end = stpcpy(stpcpy(out->disposition, type && !saves ? "inline" : "attachment"), "; filename=\"");
    for (const char *at = name; *at; at++)
        *end++ = (char)((uint8_t)*at < 0x80 ? *at : '_');
    end = stpcpy(end, "\"; filename*=UTF-8''");
    for (const char *at = name; *at; at++)
        end += needs_no_escape(*at) ? snprintf(end, 2, "%c", *at) : snprintf(end, 4, "%%%02X", (uint8_t)*at);
}
