#include "node/folder/key_text.h"

#include <sodium.h>
#include <stddef.h>

#include "base/text.h"

enum {
    CHECKSUM_SIZE = 4,
    ENROLMENT_SIZE_MIN = offsetof(struct enrolment, name),
    CONTENT_SIZE_MAX = ENROLMENT_SIZE_MIN + DEVICE_NAME_SIZE_MAX,
};

static const struct form {
    const char *noun;
    const char *prefix;
    size_t size_min, size_max, checksum_size;
} forms[] = {
    [KEY_NETWORK] = {"a network key", "", KEY_SIZE, KEY_SIZE, 0},
    [KEY_IDENTITY] = {"a secret identity key", "alder-identity-", KEY_SIZE, KEY_SIZE, CHECKSUM_SIZE},
    [KEY_DEVICE] = {"a device's secret key", "alder-device-", KEY_SIZE, KEY_SIZE, CHECKSUM_SIZE},
    [KEY_RETRY] = {"a key for retries", "alder-retry-", KEY_SIZE, KEY_SIZE, CHECKSUM_SIZE},
    [KEY_REQUEST] = {"a device's request", "alder-request-", KEY_SIZE, KEY_SIZE, CHECKSUM_SIZE},
    [KEY_CERTIFICATE] = {"a device's certificate", "alder-certificate-", ENROLMENT_SIZE_MIN, CONTENT_SIZE_MAX,
                         CHECKSUM_SIZE},
};

/* The content, then its SHA-256, of which a form shows the start. */
struct checked {
    uint8_t bytes[CONTENT_SIZE_MAX + crypto_hash_sha256_BYTES];
};

static void add_checksum(struct checked *out, struct slice content)
{
    memcpy(out->bytes, content.data, content.len);
    crypto_hash_sha256(out->bytes + content.len, content.data, content.len);
}

void key_wipe(uint8_t (*key)[KEY_SIZE])
{
    sodium_memzero(*key, KEY_SIZE);
}

static void write_line(struct key_text *out, const struct form *form, struct slice content)
{
    struct checked checked;
    add_checksum(&checked, content);
    char *digits = stpcpy(out->text, form->prefix);
    sodium_bin2hex(digits, sizeof out->text - strlen(form->prefix), checked.bytes, content.len + form->checksum_size);
    sodium_memzero(&checked, sizeof checked);
}

void key_text_write(struct key_text *out, enum key_kind kind, const uint8_t key[KEY_SIZE])
{
    write_line(out, &forms[kind], (struct slice){key, KEY_SIZE});
}

void enrolment_write(struct key_text *out, const struct enrolment *enrolment)
{
    write_line(out, &forms[KEY_CERTIFICATE],
               (struct slice){(const uint8_t *)enrolment, ENROLMENT_SIZE_MIN + strlen(enrolment->name)});
}

/* Copies the text in lower case, without comments, quotes and white space. */
static enum alder_status gather(char out[KEY_FILE_SIZE_MAX + 1], struct slice text, struct alder_error *err)
{
    if (text.len > KEY_FILE_SIZE_MAX)
        return error_set(err, ALDER_MALFORMED, "it is over the limit of %d bytes", KEY_FILE_SIZE_MAX);
    if (!text_is_utf8(text) || text_has_nul(text))
        return error_set(err, ALDER_MALFORMED, "it is not UTF-8 text; if it is UTF-16, save it again as UTF-8");
    text = text_trim(text);
    bool in_comment = false;
    for (size_t i = 0; i < text.len; i++) {
        char c = (char)text.data[i];
        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
        if (!in_comment && !strchr(" \t\r\n\"'", c))
            *out++ = c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
    }
    *out = '\0';
    return ALDER_OK;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static enum alder_status check_form(const char *word, const struct form *form, struct alder_error *err)
{
    if (!*word)
        return error_set(err, ALDER_MALFORMED, "it is empty");
    if (starts_with(word, "12d3koo"))
        return error_set(err, ALDER_MALFORMED, "it is a peer id, which is public");
    for (const struct form *other = &forms[KEY_IDENTITY]; other <= &forms[KEY_CERTIFICATE]; other++)
        if (other != form && starts_with(word, other->prefix))
            return error_set(err, ALDER_MALFORMED, "it is %s", other->noun);
    if (!starts_with(word, form->prefix))
        return error_set(err, ALDER_MALFORMED, "it does not start with \"%s\"", form->prefix);
    const char *digits = word + strlen(form->prefix);
    size_t count = strspn(digits, "0123456789abcdef");
    if (digits[count])
        return error_set(err, ALDER_MALFORMED, "character %zu is not a hexadecimal digit",
                         strlen(form->prefix) + count + 1);
    size_t least = 2 * (form->size_min + form->checksum_size), most = 2 * (form->size_max + form->checksum_size);
    if (count >= least && count <= most && count % 2 == 0)
        return ALDER_OK;
    if (least == most)
        return error_set(err, ALDER_MALFORMED, "it has %zu digits, expected %zu", count, least);
    return error_set(err, ALDER_MALFORMED, "it has %zu digits, expected an even number from %zu to %zu", count, least,
                     most);
}

static enum alder_status decode(void *out, const struct form *form, const char *digits, struct alder_error *err)
{
    struct checked given, expected;
    size_t size = strlen(digits) / 2;
    sodium_hex2bin(given.bytes, size, digits, 2 * size, NULL, NULL, NULL);
    add_checksum(&expected, (struct slice){given.bytes, size - form->checksum_size});
    bool matches = sodium_memcmp(given.bytes, expected.bytes, size) == 0;
    if (matches)
        memcpy(out, given.bytes, size - form->checksum_size);
    sodium_memzero(&given, sizeof given);
    sodium_memzero(&expected, sizeof expected);
    return matches ? ALDER_OK : error_set(err, ALDER_MALFORMED, "its checksum is wrong, so a digit is mistyped");
}

/* `out` has room for the form's size_max. */
static enum alder_status read_line(void *out, const struct form *form, struct slice text, struct alder_error *err)
{
    char word[KEY_FILE_SIZE_MAX + 1] = "";
    enum alder_status status = gather(word, text, err);
    if (status == ALDER_OK)
        status = check_form(word, form, err);
    if (status == ALDER_OK)
        status = decode(out, form, word + strlen(form->prefix), err);
    sodium_memzero(word, sizeof word);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "not %s", form->noun);
}

enum alder_status key_text_read(uint8_t key[KEY_SIZE], enum key_kind kind, struct slice text, struct alder_error *err)
{
    return read_line(key, &forms[kind], text, err);
}

bool key_text_is(enum key_kind kind, struct slice text)
{
    char word[KEY_FILE_SIZE_MAX + 1] = "";
    bool is = gather(word, text, NULL) == ALDER_OK && starts_with(word, forms[kind].prefix);
    sodium_memzero(word, sizeof word);
    return is;
}

enum alder_status enrolment_read(struct enrolment *out, struct slice text, struct alder_error *err)
{
    struct enrolment read = {0};
    TRY(read_line(&read, &forms[KEY_CERTIFICATE], text, err));
    if (!certificate_holds(&read.certificate, &read.peer) || !text_is_utf8(slice_from_text(read.name)))
        return error_set(err, ALDER_MALFORMED, "not %s: it has been altered", forms[KEY_CERTIFICATE].noun);
    *out = read;
    return ALDER_OK;
}
