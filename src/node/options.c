#include "node/options.h"

#include <sodium.h>
#include <string.h>

#include "alder.h"

enum { OPTIONS_SIZE_MAX = 4096 };

OPTIONS_END_IN(alder_options, relay_rate);
OPTIONS_END_IN(alder_rules, reserved_2);
OPTIONS_END_IN(alder_join_options, files);
OPTIONS_END_IN(alder_message, write);
OPTIONS_END_IN(alder_publisher_options, stops_at_failure);
OPTIONS_END_IN(alder_read_options, shared);
OPTIONS_END_IN(alder_failure, tries);
OPTIONS_END_IN(alder_export_options, reserved);
OPTIONS_END_IN(alder_bus_send, reserved_2);
OPTIONS_END_IN(alder_upload_options, expected_size);

enum alder_status options_read(void *out, size_t size, const void *given, struct alder_error *err)
{
    memset(out, 0, size);
    if (!given)
        return ALDER_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > OPTIONS_SIZE_MAX)
        return error_set(err, ALDER_INVALID, "the struct's size is not set: make it with ALDER_OPTIONS");
    if (given_size > size && !sodium_is_zero((const uint8_t *)given + size, given_size - size))
        return error_set(err, ALDER_UNSUPPORTED, "an option is set that needs a newer libalder");
    memcpy(out, given, given_size < size ? given_size : size);
    return ALDER_OK;
}
