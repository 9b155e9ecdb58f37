#include "tests/topic/rules/cast.h"
#include "topic/rules/succession.h"

#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "topic/rules/policy.h"

static struct descriptor *made[1024];
static struct peer_id listed[1024];
static size_t made_count, listed_count;

const struct identity *cast_identity(char letter)
{
    static struct identity people[4];
    struct identity *person = &people[letter - 'A'];
    if (peer_id_is_none(&person->id))
        *person = sample_identity((uint8_t)(letter - 'A' + 1));
    return person;
}

const struct peer_id *cast_id(char letter)
{
    return &cast_identity(letter)->id;
}

const struct signing *cast_signing(void)
{
    static struct random random;
    static struct signing signing;
    if (signing.signer == NULL) {
        random_init_number(&random, 1);
        signing = (struct signing){cast_identity('A'), SAMPLE_TIME_US, &random};
    }
    return &signing;
}

struct peer_ids cast_peers(const char *letters)
{
    struct peer_ids peers = {listed + listed_count, strlen(letters)};
    assert_true(listed_count + peers.count <= COUNT_OF(listed));
    for (; *letters; letters++)
        listed[listed_count++] = *cast_id(*letters);
    return peers;
}

static struct descriptor **next_slot(void)
{
    assert_true(made_count < COUNT_OF(made));
    return &made[made_count++];
}

struct descriptor *cast_create(const char *name, const struct rules_change *change)
{
    struct alder_error err = {0};
    struct descriptor **out = next_slot();
    assert_ok(descriptor_create(out, name, change, cast_signing(), &err));
    assert_ok(descriptor_check_succession(*out, NULL, &err));
    return *out;
}

struct descriptor *cast_derive(const char *name)
{
    struct alder_error err = {0};
    struct descriptor **out = next_slot();
    assert_ok(descriptor_derive(out, name, &err));
    return *out;
}

struct descriptor *cast_update(const struct descriptor *current, const struct rules_change *change)
{
    struct alder_error err = {0};
    struct descriptor **out = next_slot();
    assert_ok(descriptor_update(out, current, change, cast_signing(), &err));
    if (*out != NULL)
        assert_ok(descriptor_check_succession(*out, current, &err));
    return *out;
}

struct descriptor *cast_merge(struct descriptor *base, const struct descriptor *winner, struct descriptor *loser)
{
    struct alder_error err = {0};
    struct descriptor **out = next_slot();
    assert_ok(descriptor_merge(out, winner, &(struct version_change){base, loser}, 1, cast_signing(), &err));
    if (*out != NULL)
        assert_ok(descriptor_check_succession(*out, winner, &err));
    return *out;
}

int cast_clear(void **state)
{
    (void)state;
    while (made_count > 0)
        descriptor_release(made[--made_count]);
    listed_count = 0;
    return 0;
}

const char *cast_rights(const struct descriptor *descriptor)
{
    static bool (*const rights[])(const struct descriptor *,
                                  const struct peer_id *) = {policy_may_publish, policy_may_request, policy_may_read};
    static char text[16];
    char *at = text;
    for (size_t i = 0; i < COUNT_OF(rights); i++) {
        for (const char *letter = "ABCD"; *letter; letter++)
            if (rights[i](descriptor, cast_id(*letter)))
                *at++ = *letter;
        *at++ = '/';
    }
    at[-1] = '\0';
    return text;
}
