/* The charter: all in a descriptor that only the owner may change. Where there are admins the owner signs it apart, so
 * that an admin's version can be checked without its ancestors. */
#ifndef ALDER_TOPIC_RULES_CHARTER_H
#define ALDER_TOPIC_RULES_CHARTER_H

#include "event/appointment.h"
#include "topic/rules/form.h"

/* Appends what the owner signs. The form must have an author. */
void charter_write_statement(struct buffer *out, const struct descriptor_form *form);
/* Sets form->charter and form->appointments, which borrows from storage. That must be empty. */
enum alder_status charter_sign(struct descriptor_form *form, struct buffer *storage, const struct cid *topic,
                               const struct identity *owner, struct alder_error *err);
enum alder_status charters_equal(bool *equal, const struct descriptor_form *a, const struct descriptor_form *b,
                                 struct alder_error *err);

/* That there are a charter and appointments exactly if there are admins. */
enum alder_status charter_check_form(const struct descriptor_form *form, struct alder_error *err);
/* For a form that has passed that, and has admins. */
void charter_add_checks(struct signature_batch *batch, const struct descriptor_form *form, const struct cid *topic);
struct appointment charter_appointment_at(const struct descriptor_form *form, size_t index);

#endif
