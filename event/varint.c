#include "event/varint.h"

enum { VARINT_SIZE_MAX = 9, MORE = 0x80 };

void varint_write(struct buffer *out, uint64_t value)
{
    for (; value >= MORE; value >>= 7)
        buffer_append_byte(out, (uint8_t)(value | MORE));
    buffer_append_byte(out, (uint8_t)value);
}

enum alder_status varint_take(struct slice *rest, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < VARINT_SIZE_MAX; i++) {
        if (i == rest->len)
            return ALDER_END;
        uint8_t byte = rest->data[i];
        *value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte & MORE)
            continue;
        if (byte == 0 && i > 0)
            break;
        *rest = (struct slice){rest->data + i + 1, rest->len - i - 1};
        return ALDER_OK;
    }
    return ALDER_MALFORMED;
}
