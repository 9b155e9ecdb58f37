/* Templates such as "Stores/{state}/Order/{hash}/{orderId}": they build a subject from an event's fields, and a filter
 * from some of them. A slot may be part of a level. Slot names ignore the case of ASCII letters. */
#ifndef ALDER_TOPIC_SELECT_TEMPLATE_H
#define ALDER_TOPIC_SELECT_TEMPLATE_H

#include "base/bytes.h"

/* Borrows its texts. */
struct subject_template {
    const char *text;
    const char *hash_field; /* If set, {hash} is this field's bucket. */
    uint32_t bucket_count;
};

struct template_field {
    const char *name;
    const char *value; /* NULL for null. */
    bool is_integer;
};

/* ALDER_INVALID names what is wrong. The other calls take only a template that passed. */
enum alder_status template_check(const struct subject_template *form, struct alder_error *err);
/* A missing or null field becomes `_`. The caller frees *out. */
enum alder_status template_subject(char **out, const struct subject_template *form, const struct template_field *fields,
                                   size_t count, struct alder_error *err);
/* A slot left open becomes `*`. ALDER_INVALID for a key that is no slot. The caller frees *out. */
enum alder_status template_filter(char **out, const struct subject_template *form, const struct template_field *where,
                                  size_t count, struct alder_error *err);

#endif
