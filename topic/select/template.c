#include "topic/select/template.h"

#include <string.h>

#include "event/limits.h"
#include "topic/select/bucket.h"
#include "topic/select/pattern.h"

/* Finds the next slot at or after *at in a checked template, and moves past it. */
static bool next_slot(const char **at, struct slice *name)
{
    const char *open = strchr(*at, '{');
    if (!open)
        return false;
    *name = (struct slice){(const uint8_t *)open + 1, strcspn(open + 1, "}")};
    *at = open + name->len + 2;
    return true;
}

/* Not strcasecmp, whose answer depends on the application's locale. */
static uint8_t lower(uint8_t character)
{
    return character >= 'A' && character <= 'Z' ? (uint8_t)(character - 'A' + 'a') : character;
}

static bool is_named(struct slice slot, const char *name)
{
    size_t i = 0;
    while (i < slot.len && lower(slot.data[i]) == lower((uint8_t)name[i]))
        i++;
    return i == slot.len && name[i] == '\0';
}

static bool has_slot(const struct subject_template *form, const char *name)
{
    struct slice slot;
    for (const char *at = form->text; next_slot(&at, &slot);)
        if (is_named(slot, name))
            return true;
    return false;
}

static const char *syntax_fault(const char *text)
{
    for (const char *at = text; *(at += strcspn(at, "{}*#")); at++) {
        if (*at == '*' || *at == '#')
            return "`*` and `#` belong in filters, not in templates";
        if (*at == '}')
            return "a `}` closes no slot";
        size_t name_len = strcspn(at + 1, "{}/");
        at += 1 + name_len;
        if (*at != '}')
            return "a `{` is not closed within its level";
        if (name_len == 0)
            return "a slot has no name";
    }
    return *text ? NULL : "it is empty";
}

enum alder_status template_check(const struct subject_template *form, struct alder_error *err)
{
    if (strlen(form->text) > SUBJECT_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "the template is over the limit of %d bytes", SUBJECT_SIZE_MAX);
    const char *fault = syntax_fault(form->text);
    if (!fault && form->hash_field && !has_slot(form, "hash"))
        fault = "a field is to be hashed, but there is no {hash} slot";
    if (!fault && form->hash_field && form->bucket_count == 0)
        fault = "hashing needs at least one bucket";
    return fault ? error_set(err, ALDER_INVALID, "template '%.200s': %s", form->text, fault) : ALDER_OK;
}

/* *out is NULL if no field has the name. One spelt exactly so wins over those that differ in case. */
static enum alder_status find_field(const struct template_field **out, struct slice name,
                                    const struct template_field *fields, size_t count, struct alder_error *err)
{
    const struct template_field *rival = NULL;
    *out = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!is_named(name, fields[i].name))
            continue;
        if (slice_equal(name, slice_from_text(fields[i].name))) {
            *out = &fields[i];
            return ALDER_OK;
        }
        rival = *out;
        *out = &fields[i];
    }
    if (rival)
        return error_set(err, ALDER_INVALID, "both '%s' and '%s' could fill one slot", rival->name, (*out)->name);
    return ALDER_OK;
}

static enum alder_status append_bucket(struct buffer *out, const struct template_field *key, uint32_t bucket_count,
                                       struct alder_error *err)
{
    struct bucket bucket = bucket_of_text(slice_from_text(key->value), bucket_count);
    if (key->is_integer && !bucket_of_decimal(&bucket, key->value, bucket_count))
        return error_set(err, ALDER_INVALID, "the field '%s' is not a decimal integer", key->name);
    buffer_append_text(out, bucket.text);
    return ALDER_OK;
}

/* What a value in this slot must not hold: the separator, and the first character of each literal between the slots
 * of its level. Otherwise the filter for a=x in "{a}-{b}" would also match a=x-y. */
static void delimiters_around(char out[128], const char *text, const char *slot)
{
    while (slot > text && slot[-1] != PATTERN_SUBJECTS)
        slot--;
    size_t len = 0;
    out[len++] = PATTERN_SUBJECTS;
    for (const char *at = slot; *(at += strcspn(at, "}/")) == '}'; at++) {
        bool between_slots = at[1] != '{' && at[strcspn(at, "{/")] == '{';
        if (between_slots && (uint8_t)at[1] < 0x80 && !memchr(out, at[1], len))
            out[len++] = at[1];
    }
    out[len] = '\0';
}

static enum alder_status fill(struct buffer *out, const struct subject_template *form,
                              const struct template_field *fields, size_t count, bool filtering,
                              struct alder_error *err)
{
    const char *literal = form->text;
    struct slice slot;
    for (const char *at = literal; next_slot(&at, &slot); literal = at) {
        const char *open = (const char *)slot.data - 1;
        buffer_append(out, literal, (size_t)(open - literal));
        bool hashed = !filtering && form->hash_field && is_named(slot, "hash");
        const struct template_field *field;
        TRY(find_field(&field, hashed ? slice_from_text(form->hash_field) : slot, fields, count, err));
        if (!field || !field->value) {
            buffer_append_byte(out, filtering && !field ? '*' : '_');
        } else if (hashed) {
            TRY(append_bucket(out, field, form->bucket_count, err));
        } else {
            char delimiters[128];
            delimiters_around(delimiters, form->text, open);
            pattern_append_escaped(out, field->value, delimiters);
        }
    }
    buffer_append_text(out, literal);
    /* An empty subject would be none, which `*` does not match. */
    if (out->len == 0)
        buffer_append_byte(out, '_');
    return ALDER_OK;
}

enum alder_status template_subject(char **out, const struct subject_template *form, const struct template_field *fields,
                                   size_t count, struct alder_error *err)
{
    struct buffer text = {0};
    return pattern_finish_text(out, &text, fill(&text, form, fields, count, false, err), err);
}

/* Nothing in a subject shows where the value of such a slot ends. */
static bool touches_another_slot(const struct subject_template *form, const char *name)
{
    struct slice slot;
    for (const char *at = form->text; next_slot(&at, &slot);) {
        const char *open = (const char *)slot.data - 1;
        if (is_named(slot, name) && (*at == '{' || (open > form->text && open[-1] == '}')))
            return true;
    }
    return false;
}

enum alder_status template_filter(char **out, const struct subject_template *form, const struct template_field *where,
                                  size_t count, struct alder_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!has_slot(form, where[i].name))
            return error_set(err, ALDER_INVALID, "'%s' is no slot of the template '%s'", where[i].name, form->text);
        if (touches_another_slot(form, where[i].name))
            return error_set(err, ALDER_INVALID,
                             "the slot '%s' touches another, so its value cannot be told from theirs; publish with a "
                             "separator between them, or select by a filter",
                             where[i].name);
        for (size_t j = 0; j < i; j++)
            if (is_named(slice_from_text(where[j].name), where[i].name))
                return error_set(err, ALDER_INVALID,
                                 "the slot '%s' is given twice; for several values, give a filter for each",
                                 where[i].name);
    }
    struct buffer text = {0};
    return pattern_finish_text(out, &text, fill(&text, form, where, count, true, err), err);
}
