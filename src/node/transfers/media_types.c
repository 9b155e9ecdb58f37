#include "node/transfers/media_types.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *extension, *type;
} TYPES[] = {
    {"aac", "audio/aac"},        {"avif", "image/avif"},       {"bin", "application/octet-stream"},
    {"css", "text/css"},         {"csv", "text/csv"},          {"flac", "audio/flac"},
    {"gif", "image/gif"},        {"gz", "application/gzip"},   {"heic", "image/heic"},
    {"htm", "text/html"},        {"html", "text/html"},        {"jpeg", "image/jpeg"},
    {"jpg", "image/jpeg"},       {"js", "text/javascript"},    {"json", "application/json"},
    {"log", "text/plain"},       {"m4a", "audio/mp4"},         {"md", "text/markdown"},
    {"mkv", "video/x-matroska"}, {"mov", "video/quicktime"},   {"mp3", "audio/mpeg"},
    {"mp4", "video/mp4"},        {"ogg", "audio/ogg"},         {"ogv", "video/ogg"},
    {"opus", "audio/ogg"},       {"pdf", "application/pdf"},   {"png", "image/png"},
    {"svg", "image/svg+xml"},    {"tar", "application/x-tar"}, {"txt", "text/plain"},
    {"wav", "audio/wav"},        {"webm", "video/webm"},       {"webp", "image/webp"},
    {"xml", "application/xml"},  {"zip", "application/zip"},
};

const char *media_type_of_name(const char *name)
{
    const char *dot = name ? strrchr(name, '.') : NULL;
    for (size_t i = 0; dot && i < sizeof TYPES / sizeof TYPES[0]; i++)
        if (strcasecmp(dot + 1, TYPES[i].extension) == 0)
            return TYPES[i].type;
    return NULL;
}
