#include "cli/commands/pub/subject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/nfc.h"
#include "cli/scope.h"

/* A template has fewer slots than that, so only many spellings of one name can reach FIELDS_MAX. */
enum { NUMBER_TEXT_SIZE = 32, FIELDS_MAX = ALDER_SUBJECT_MAX };

struct fields {
    ARRAY_OF(struct alder_field) all;
    char reals[FIELDS_MAX][NUMBER_TEXT_SIZE];
};

/* The fewest digits that give the same number back: 37.77, not 37.770000000000003. */
static void write_real(char out[NUMBER_TEXT_SIZE], double number)
{
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(out, NUMBER_TEXT_SIZE, "%.*g", digits, number);
        if (strtod(out, NULL) == number)
            return;
    }
}

static bool is_used(const struct pub_template *template, struct slice composed_name)
{
    const char *name = (const char *)composed_name.data;
    size_t len = composed_name.len;
    for (const char *at = template->text; (at = strchr(at, '{')); at++)
        if (strncasecmp(at + 1, name, len) == 0 && at[1 + len] == '}')
            return true;
    return strncasecmp(template->hash, name, len) == 0 && template->hash[len] == ':';
}

/* An integer keeps its digits, however many. */
static enum alder_status read_value(struct alder_field *field, char real[NUMBER_TEXT_SIZE],
                                    struct json_document *payload, struct slice value, struct alder_error *err)
{
    enum json_kind kind = json_kind_of(value);
    if (kind == JSON_KIND_NONE)
        return ALDER_OK;
    if (kind != JSON_KIND_NUMBER && kind != JSON_KIND_BOOLEAN) {
        if ((field->value = json_text(payload, value)))
            return ALDER_OK;
        return error_set(err, ALDER_INVALID,
                         "the field \"%.80s\" holds an object, an array, U+0000 or a lone surrogate", field->name);
    }
    char *spelling = json_room(payload, value); /* At least the object's brace follows the value. */
    *(char *)mempcpy(spelling, value.data, value.len) = '\0';
    field->is_integer = kind == JSON_KIND_NUMBER && !strpbrk(spelling, ".eE");
    field->value = strcmp(spelling, "-0") == 0 ? "0" : spelling;
    if (kind == JSON_KIND_NUMBER && !field->is_integer) {
        write_real(real, json_to_double(value));
        field->value = real;
    }
    return ALDER_OK;
}

static enum alder_status read_fields(struct fields *out, const struct pub_template *template,
                                     struct json_document *payload, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer scratch = {0};
    for (struct slice rest = payload->root, key, value; json_next_member(&rest, &key, &value);) {
        const char *name = json_text(payload, key);
        struct slice composed = slice_from_text(name);
        TRY(nfc_apply(&composed, &scratch, err));
        if (!name || !is_used(template, composed))
            continue;
        size_t count = out->all.count;
        bool repeated = count == FIELDS_MAX;
        for (size_t i = 0; i < count; i++)
            repeated |= strcmp(out->all.items[i].name, name) == 0;
        if (repeated)
            return error_set(err, ALDER_INVALID, "the field \"%.80s\" is given twice", name);
        struct alder_field *field = ARRAY_PUSH(&out->all);
        if (!field)
            return error_no_memory(err);
        field->name = name;
        TRY(read_value(field, out->reals[count], payload, value, err));
    }
    return ALDER_OK;
}

enum alder_status pub_subject(char **out, const struct pub_template *template, struct json_document *payload,
                              struct alder_error *err)
{
    if (json_kind_of(payload->root) != JSON_KIND_OBJECT)
        return error_set(err, ALDER_INVALID, "not a JSON object");
    struct fields fields;
    memset(&fields.all, 0, sizeof fields.all);
    enum alder_status status = read_fields(&fields, template, payload, err);
    if (status == ALDER_OK)
        status = template->strategy->subject(template->strategy->context, fields.all.items, fields.all.count, out, err);
    free(fields.all.items);
    return status;
}
