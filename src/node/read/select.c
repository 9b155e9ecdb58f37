/* The calls of alder.h for patterns, templates and partitions. */
#include <string.h>

#include "alder.h"
#include "base/nfc.h"
#include "base/scope.h"
#include "base/text.h"
#include "topic/select/bucket.h"
#include "topic/select/pattern.h"
#include "topic/select/template.h"

struct template_strategy {
    struct alder_strategy strategy;
    struct subject_template form;
    char texts[];
};

enum alder_status alder_pattern_match(const char *pattern, char separator, const struct alder_principal *principal,
                                      const char *name, bool *matches, struct alder_error *err)
{
    if (!pattern || (separator != PATTERN_TOPICS && separator != PATTERN_SUBJECTS))
        return error_set(err, ALDER_INVALID, "matching needs a pattern, and '.' or '/' as its separator");
    struct placeholders values = {0};
    if (principal)
        values = (struct placeholders){principal->user, principal->device, principal->tenant};
    SCOPED_MEMORY char *expanded = NULL;
    TRY(pattern_expand(&expanded, pattern, separator, &values, err));
    struct slice text = slice_from_text(name);
    SCOPED(buffer_free) struct buffer scratch = {0};
    TRY(nfc_apply(&text, &scratch, err));
    *matches = pattern_matches(slice_from_text(expanded), separator, text);
    return ALDER_OK;
}

bool alder_is_pattern(const char *topic)
{
    return topic[0] != '@' && !strstr(topic, "://") && pattern_has_wildcards(topic, PATTERN_TOPICS);
}

typedef enum alder_status template_call(char **out, const struct subject_template *form,
                                        const struct template_field *fields, size_t count, struct alder_error *err);

static enum alder_status apply(template_call *call, const struct subject_template *form,
                               const struct alder_field *given, size_t count, char **out, struct alder_error *err)
{
    struct template_field *fields = calloc(count + 1, sizeof *fields);
    if (!fields)
        return error_no_memory(err);
    bool copied = true;
    for (size_t i = 0; i < count; i++) {
        fields[i] = (struct template_field){nfc_copy(slice_from_text(given[i].name)),
                                            given[i].value ? nfc_copy(slice_from_text(given[i].value)) : NULL,
                                            given[i].is_integer};
        copied &= fields[i].name && (fields[i].value || !given[i].value);
    }
    enum alder_status status = copied ? call(out, form, fields, count, err) : error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        free((void *)fields[i].name);
        free((void *)fields[i].value);
    }
    free(fields);
    return status;
}

static enum alder_status make_subject(void *context, const struct alder_field *fields, size_t count, char **out,
                                      struct alder_error *err)
{
    return apply(template_subject, context, fields, count, out, err);
}

static enum alder_status make_filter(void *context, const struct alder_field *where, size_t count, char **out,
                                     struct alder_error *err)
{
    return apply(template_filter, context, where, count, out, err);
}

enum alder_status alder_template(struct alder_strategy **out, const char *text, const char *hash_field,
                                 uint32_t buckets, struct alder_error *err)
{
    SCOPED_MEMORY char *normal = nfc_copy(slice_from_text(text)), *field = nfc_copy(slice_from_text(hash_field));
    if (!normal || !field)
        return error_no_memory(err);
    struct subject_template form = {normal, hash_field ? field : NULL, buckets};
    TRY(template_check(&form, err));
    size_t text_size = strlen(form.text) + 1, field_size = hash_field ? strlen(field) + 1 : 0;
    struct template_strategy *made = malloc(sizeof *made + text_size + field_size);
    if (!made)
        return error_no_memory(err);
    form.text = memcpy(made->texts, form.text, text_size);
    if (hash_field)
        form.hash_field = memcpy(made->texts + text_size, field, field_size);
    made->form = form;
    made->strategy = (struct alder_strategy){make_subject, make_filter, &made->form};
    *out = &made->strategy;
    return ALDER_OK;
}

void alder_bucket_of_integer(char out[ALDER_BUCKET_TEXT_SIZE], int64_t key, uint32_t buckets)
{
    memcpy(out, bucket_of_integer(key, buckets ? buckets : 1).text, ALDER_BUCKET_TEXT_SIZE);
}

void alder_bucket_of_text(char out[ALDER_BUCKET_TEXT_SIZE], struct alder_bytes key, uint32_t buckets)
{
    struct slice text = {key.data, key.len};
    SCOPED(buffer_free) struct buffer scratch = {0};
    if (text_is_utf8(text))
        nfc_apply(&text, &scratch, NULL); /* Without memory, the key counts as it is written. */
    memcpy(out, bucket_of_text(text, buckets ? buckets : 1).text, ALDER_BUCKET_TEXT_SIZE);
}

uint32_t alder_partition(struct alder_bytes key, uint32_t partitions)
{
    return partition_of((struct slice){key.data, key.len}, partitions ? partitions : 1);
}
