// What the gateway answers, as far as the page reads it. openapi.yaml has the rest.

/** @typedef {{ name: string | null, size: number, type: string | null }} EventFile */

/**
 * @typedef {object} TopicEvent
 * @property {string} cid
 * @property {string} topic
 * @property {string} author
 * @property {string} publisher
 * @property {string | null} parent
 * @property {string} created
 * @property {string} seal
 * @property {string} order Sorts, as text, in replay order.
 * @property {string} [subject]
 * @property {Record<string, string>} [headers]
 * @property {EventFile} [file]
 * @property {string} [text]
 * @property {string} [base64]
 * @property {number} [expires_in_ms]
 * @property {boolean} [revoked]
 * @property {number} [expiresAt] Set by the page, on its own clock.
 * @property {boolean} [withdrawn] Set by the page.
 */

/**
 * @typedef {{ enabled: boolean, peers: string[] }} Rule
 * @typedef {object} Rules
 * @property {number} version
 * @property {Rule} allowedPublishers
 * @property {Rule} requestToPublish
 * @property {"LAST_SEEN" | "CUSTOM"} eventLinking
 * @property {{ peers: string[] }} [readers]
 * @property {boolean} [ephemeral]
 */

/**
 * @typedef {object} Topic
 * @property {string} topic The canonical spelling.
 * @property {string} id
 * @property {string} name
 * @property {string | null} owner
 * @property {string[]} admins
 * @property {{ metadata: Rules } | null} descriptor
 * @property {string[]} subtopics
 * @property {boolean} joined
 * @property {number} events
 * @property {number} seals
 * @property {number} heads
 * @property {number} forks
 * @property {number} pending
 * @property {number} refused
 * @property {number} withdrawn
 * @property {number} invalid
 * @property {number} missing
 * @property {number} bytes
 * @property {number} only_here
 * @property {number} left_behind
 * @property {number} stored_by
 * @property {boolean} excluded
 * @property {number} members
 * @property {string | null} floor
 * @property {{ bytes?: number, seconds?: number } | null} retain
 * @property {TopicEvent | null} [last]
 */

/**
 * @typedef {{ name: string, peer: string, own: boolean }} Person
 * @typedef {{ name: string | null, peer: string, admin: boolean, names: Person[] }} Caller
 * @typedef {{ publisher: string, after: string[], clock: number, events: string[], ttl?: number }} Seal
 */

/**
 * @typedef {object} Link
 * @property {string} address
 * @property {"direct" | "relayed"} path
 * @property {boolean} outbound
 * @property {boolean} keeper
 * @property {number} age_ms
 * @property {number} bytes_sent
 * @property {number} bytes_received
 *
 * @typedef {object} Status
 * @property {string | null} listen
 * @property {number} uptime_ms
 * @property {number} topics
 * @property {number} store_bytes
 * @property {Link[]} links
 * @property {string[]} remembered_peers
 */

export {};
