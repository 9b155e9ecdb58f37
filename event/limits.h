/* The limits that are part of the format: every node refuses the same things. Sizes are in bytes. */
#ifndef ALDER_EVENT_LIMITS_H
#define ALDER_EVENT_LIMITS_H

enum {
    PAYLOAD_SIZE_MAX = 8 << 20,
    HEADERS_SIZE_MAX = 64 << 10, /* As encoded. */
    SUBJECT_SIZE_MAX = 1 << 10,
    /* A private event's payload holds all three, encrypted. */
    ENCRYPTED_SIZE_MAX = PAYLOAD_SIZE_MAX + HEADERS_SIZE_MAX + SUBJECT_SIZE_MAX + 256,
    EVENT_SIZE_MAX = ENCRYPTED_SIZE_MAX + 4096,

    SEAL_EVENTS_MAX = 256,
    SEAL_BODIES_SIZE_MAX = 1 << 20, /* All of a seal's events together, unless there is only one. */
    SEAL_AFTER_MAX = 64,
    SEAL_SIZE_MAX = 16 << 10,
    SEAL_DELETES_MAX = 24,
    DELETION_SIZE_MAX = 520,
    TOPIC_RECORD_SIZE_MAX = 2 << 20,

    NAME_SIZE_MAX = 200, /* Percent-encoded, so in bytes too. */
    PEER_LIST_MAX = 10000,
    ADMINS_MAX = 64,
    MERGES_MAX = 1024,
    SUBTOPICS_MAX = 4096,
    DESCRIPTOR_SIZE_MAX = 4 << 20,

    BUNDLE_SIZE_MAX = SEAL_SIZE_MAX + DESCRIPTOR_SIZE_MAX + EVENT_SIZE_MAX + 64,
    NESTING_DEPTH_MAX = 64,
};

/* No number in an object is greater, so each is exact as a double. */
#define OBJECT_NUMBER_MAX ((1ULL << 53) - 1)

#endif
