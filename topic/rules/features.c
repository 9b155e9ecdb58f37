#include "topic/rules/features.h"

#include "event/schema.h"
#include "topic/rules/form.h"

/* The fields that every release keeps as they are. */
struct lasting_form {
    struct slice name;
    struct peer_id author;
    struct dag_list features;
    uint8_t signature[SIGNATURE_SIZE];
};

static const struct schema_field metadata_fields[] = {FIELD(struct lasting_form, features, "features", FIELD_LIST)};
static const struct schema metadata_schema = SCHEMA(metadata_fields);

static const struct schema_field lasting_fields[] = {
    FIELD(struct lasting_form, name, "name", FIELD_TEXT),
    FIELD(struct lasting_form, author, "author", FIELD_FIXED),
    FIELD_GROUP("metadata", &metadata_schema),
    FIELD(struct lasting_form, signature, "signature", FIELD_FIXED),
};
static const struct schema lasting_schema = SCHEMA(lasting_fields);

static bool read_unknown(struct lasting_form *form, struct slice *name, struct slice descriptor)
{
    if (descriptor.len == 0 || descriptor.len > DESCRIPTOR_SIZE_MAX ||
        schema_decode(form, &lasting_schema, descriptor, NULL) != ALDER_OK || form->features.count == 0)
        return false;
    struct dag_reader reader = dag_reader_of(form->features.items, NULL);
    *name = dag_read_text(&reader);
    for (size_t i = 1; i < form->features.count; i++)
        dag_read_text(&reader);
    return reader.status == ALDER_OK;
}

bool features_find_unknown(struct slice *name, struct slice descriptor)
{
    return read_unknown(&(struct lasting_form){0}, name, descriptor);
}

enum alder_status features_prove_unknown(struct slice descriptor, const struct cid *topic,
                                         const struct verifier *verifier, struct alder_error *err)
{
    struct lasting_form form;
    struct topic_name name;
    if (!read_unknown(&form, &(struct slice){0}, descriptor) || peer_id_is_none(&form.author) ||
        dag_map_get(descriptor, "device").len > 0 || name_decode(&name, form.name, NULL) != ALDER_OK)
        return ALDER_END;
    struct cid id = topic_id_of(&form.author, name.text);
    if (!cid_equal(&id, topic))
        return ALDER_END;
    struct signature_batch batch = {0};
    signature_batch_add_object(&batch, DESCRIPTOR_PREFIX, descriptor, &form.author, form.signature);
    return signature_batch_require(&batch, verifier, err);
}
