#include "gateway/streams/letter.h"

#include "gateway/streams/queue.h"

enum { HEAD_SIZE = 19 };

void letter_write(struct buffer *out, const struct letter *letter)
{
    uint8_t head[HEAD_SIZE] = {(uint8_t)letter->kind};
    bytes_put_uint(head + 1, 8, letter->ticket);
    bytes_put_uint(head + 9, 4, letter->size);
    bytes_put_uint(head + 13, 4, letter->wait_ms);
    bytes_put_uint(head + 17, 2, letter->id.len);
    buffer_append(out, head, sizeof head);
    buffer_append(out, letter->id.data, letter->id.len);
    buffer_append(out, letter->text.data, letter->text.len);
}

bool letter_read(struct letter *out, struct slice bytes)
{
    if (bytes.len < HEAD_SIZE || bytes.data[0] < LETTER_SEND || bytes.data[0] > LETTER_BUSY)
        return false;
    size_t id_len = (size_t)bytes_get_uint(bytes.data + 17, 2);
    if (id_len > STREAM_ID_MAX || id_len > bytes.len - HEAD_SIZE)
        return false;
    *out = (struct letter){
        .kind = (enum letter_kind)bytes.data[0],
        .ticket = bytes_get_uint(bytes.data + 1, 8),
        .size = (uint32_t)bytes_get_uint(bytes.data + 9, 4),
        .wait_ms = (uint32_t)bytes_get_uint(bytes.data + 13, 4),
        .id = {bytes.data + HEAD_SIZE, id_len},
        .text = {bytes.data + HEAD_SIZE + id_len, bytes.len - HEAD_SIZE - id_len},
    };
    return true;
}
