/* Any DAG-CBOR block as JSON, for people to read. */
#ifndef ALDER_EVENT_DAG_JSON_H
#define ALDER_EVENT_DAG_JSON_H

#include "base/bytes.h"

/* Appends one line, with no terminator. Links become CIDs, the keys in author, publisher and peers become peer ids,
 * and other bytes become base64. Every control character is escaped, so the text is safe for a terminal. */
enum alder_status dag_to_json(struct buffer *out, struct slice encoded, struct alder_error *err);

#endif
