#include "gateway/shared/prefixed.h"

void prefixed_append(struct buffer *out, struct slice item)
{
    uint8_t length[PREFIX_SIZE];
    bytes_put_uint(length, sizeof length, item.len);
    buffer_append(out, length, sizeof length);
    buffer_append(out, item.data, item.len);
}

bool prefixed_next(struct slice *rest, struct slice *item)
{
    if (rest->len < PREFIX_SIZE || bytes_get_uint(rest->data, PREFIX_SIZE) > rest->len - PREFIX_SIZE)
        return false;
    *item = (struct slice){rest->data + PREFIX_SIZE, (size_t)bytes_get_uint(rest->data, PREFIX_SIZE)};
    *rest = (struct slice){item->data + item->len, rest->len - PREFIX_SIZE - item->len};
    return true;
}
