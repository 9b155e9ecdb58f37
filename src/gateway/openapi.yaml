openapi: 3.0.3
info:
  title: alder gateway
  version: "1"
  description: |
    The routes of `alder node --http`. Every error is `{"error": "<cause>"}`. Besides the statuses listed, any route
    can answer 400 (a bad argument), 401 (no valid token), 403 (refused by an access rule, a topic's rules, or the Host
    and Origin checks), 404, 405, 413 (past a size limit), 500, and 503 (past a limit on load; try again later).
    A write that answers 500 was not stored. After 504 that is unknown: repeat it, under the same `id` if it has one.

    A `{topic}` is percent-encoded. It is `@PEER/name`, `@open/name`, a reserved chat name, or a bare name: the one
    topic of that name that the node holds, or else the open one.

    A caller is one of three kinds. *Anonymous*, until a token has been made: open topics only. A *token*: what the
    access rules allow. The *owner*, signed in by the link that `alder node` prints: everything but streams and the
    event bus. "Admin" below means the owner, or a token with the `admin` scope.
security: [{}, {token: []}, {tokenInQuery: []}, {session: []}]

paths:
  /api/v1/streams/send:
    post:
      summary: Send a message to a stream
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SendRequest"}}}
      responses:
        "200": {description: "Queued or received; with writeToDB, on disk, and the answer has its `cid`."}
        "400": {$ref: "#/components/responses/Error"}
        "424": {description: The stream stayed full for blockingSendTimeoutSeconds. The message was not queued.}
        "500": {description: "The disk failed, or the stream's node was lost before it answered."}
  /api/v1/streams/receive:
    get:
      summary: Take one message from a stream, waiting for it if need be
      parameters:
        - {name: streamId, in: query, required: true, schema: {type: string}}
        - {name: timeoutSeconds, in: query, schema: {type: integer, default: 30, minimum: 0}}
        - {name: readFromDB, in: query, schema: {type: boolean}, description: "Replay the topic, consuming nothing."}
        - {name: dbResumeToken, in: query, schema: {type: string}, description: "Go on after the message that had it, on any node."}
      responses:
        "200":
          description: A message.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReceiveResponse"}}}
        "400": {$ref: "#/components/responses/Error"}
        "424": {description: No message came in time.}
        "500": {$ref: "#/components/responses/Error"}

  /api/v1/me:
    get:
      summary: Who the caller is, and the names that this node gives to peers
      responses:
        "200":
          description: "`names` holds every identity and contact for an admin, and is empty for others."
          content:
            application/json:
              example:
                access: owner # Or token, or anonymous.
                name: me
                peer: 12D3KooW…
                admin: true
                names: [{name: bob, peer: 12D3KooW…, own: false}]
  /api/v1/contacts:
    post:
      summary: Name a peer (admin)
      requestBody: {required: true, content: {application/json: {example: {name: bob, peer: 12D3KooW…}}}}
      responses:
        "200": {description: Added.}
        "409": {description: The name has another key.}

  /api/v1/devices:
    get:
      summary: The devices of the caller's identity (admin)
      responses:
        "200":
          description: Sorted by `name`, which is null while this node has not heard it.
          content:
            application/json: {example: {devices: [{name: phone, id: 12D3KooW…, revoked: false, this: false}]}}
    post:
      summary: Certify a device of the caller's identity (admin)
      requestBody: {required: true, content: {application/json: {example: {name: phone, request: alder-request-…}}}}
      responses:
        "200": {description: For the device to accept., content: {application/json: {example: {certificate: alder-certificate-…}}}}
        "403": {description: "The root key is not here, or that device was revoked."}
        "409": {description: Another device has the name.}
  /api/v1/devices/{device}:
    parameters: [{name: device, in: path, required: true, schema: {type: string}, description: Its name or id.}]
    delete:
      summary: Revoke a device of the caller's identity, for good (admin)
      responses:
        "200": {description: Stored. The node passes it on.}
        "403": {description: The root key is not here.}
        "404": {description: This node knows no such device.}
  /api/v1/identity/request:
    post:
      summary: Make the key with which a new local name becomes a device (admin)
      requestBody: {required: true, content: {application/json: {example: {as: work}}}}
      responses:
        "200": {description: For the root to certify., content: {application/json: {example: {request: alder-request-…}}}}
        "409": {description: The name is taken.}
  /api/v1/identity/accept:
    post:
      summary: Make that name a device (admin)
      requestBody: {required: true, content: {application/json: {example: {as: work, certificate: alder-certificate-…}}}}
      responses:
        "200": {description: Whom it now acts as., content: {application/json: {example: {peer: 12D3KooW…}}}}
        "403": {description: The certificate is for another device.}
  /api/v1/identity/detach:
    post:
      summary: Make the caller's identity a device here, and erase its root key (admin)
      description: "`key` is the line from `alder id export`, as proof that it is saved. `name` is optional."
      requestBody: {required: true, content: {application/json: {example: {key: alder-identity-…, name: desk}}}}
      responses:
        "200": {description: Erased.}
        "403": {description: That is another identity's key.}

  /api/v1/topics:
    get:
      summary: The held topics that the caller may read
      parameters:
        - {name: pattern, in: query, schema: {type: string}, example: "chat.#"}
        - name: last
          in: query
          schema: {type: boolean}
          description: Give each topic a member `last`, its newest event (without a payload over 4 KiB) or null.
      responses:
        "200":
          description: Sorted by `topic`.
          content:
            application/json:
              schema: {properties: {topics: {type: array, items: {$ref: "#/components/schemas/Topic"}}}}
    post:
      summary: Create a topic that the caller owns (needs an admin, or a write rule that names the owner)
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewTopic"}}}
      responses:
        "200": {$ref: "#/components/responses/Topic"}
        "409": {description: It exists already.}
  /api/v1/join:
    post:
      summary: Join a topic, by any spelling or (admin) by an invite link
      description: "An admin can add `files`, for those that the node fetches unasked: `all`, `none` or a size in bytes."
      requestBody: {required: true, content: {application/json: {example: {topic: "chat.direct.me:bob"}}}}
      responses:
        "200": {$ref: "#/components/responses/Topic"}
  /api/v1/topics/{topic}:
    parameters: [{$ref: "#/components/parameters/topic"}]
    get:
      summary: A topic's rules and state
      responses:
        "200": {$ref: "#/components/responses/Topic"}
        "404": {description: This node does not hold it.}
    delete:
      summary: Leave a topic, keeping its history (admin)
      responses:
        "200": {description: Left.}
  /api/v1/topics/{topic}/rules:
    parameters: [{$ref: "#/components/parameters/topic"}]
    post:
      summary: Change a topic's rules, as its owner or one of its admins
      description: |
        It takes the members of NewTopic but for `name`, and `remove`. What is not named stays, and named peers are
        added to their list. `remove` takes peers off every list.
      requestBody: {required: true, content: {application/json: {example: {allow: [carol], remove: [bob]}}}}
      responses:
        "200": {$ref: "#/components/responses/Topic"}
        "403": {description: The caller may not make that change.}
  /api/v1/topics/{topic}/leave:
    parameters: [{$ref: "#/components/parameters/topic"}]
    post:
      summary: Leave a chat group, and tell its members
      responses:
        "200":
          description: "Left. If no member has `heard` yet, the node tells them when it can."
          content: {application/json: {example: {heard: true}}}
        "400": {description: It is no chat group.}
  /api/v1/topics/{topic}/invite:
    parameters: [{$ref: "#/components/parameters/topic"}]
    get:
      summary: A link that names the topic and where to find it
      responses:
        "200": {description: The link., content: {application/json: {example: {invite: "alder://…"}}}}
  /api/v1/topics/{topic}/history:
    parameters: [{$ref: "#/components/parameters/topic"}]
    get:
      summary: A page of the replay
      description: |
        With `after`, the events that follow that one; `after=start` gives the first page. With `before`, those that
        precede it. With neither, the newest. A page is always oldest first, and ends early once it holds 4 MiB.
      parameters:
        - {name: after, in: query, schema: {type: string}, description: "An event's `order`, or `start`."}
        - {name: before, in: query, schema: {type: string}, description: An event's `order`.}
        - {name: limit, in: query, schema: {type: integer, default: 100, minimum: 1, maximum: 1000}}
        - {name: withdrawn, in: query, schema: {type: boolean}, description: The withdrawn events instead.}
        - {$ref: "#/components/parameters/filter"}
      responses:
        "200":
          description: "`more` says whether there is another page in the direction of reading."
          content:
            application/json:
              schema:
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  more: {type: boolean}
        "403": {description: It is private and the caller is not a reader.}
        "404": {description: This node does not hold it.}
  /api/v1/state/{topic}:
    parameters: [{$ref: "#/components/parameters/topic"}]
    get:
      summary: The current values, in the order of their subjects
      parameters:
        - {name: subject, in: query, schema: {type: string}, description: "Answer with this subject's event alone."}
        - {name: after, in: query, schema: {type: string}, description: The last subject of the page before.}
        - {name: limit, in: query, schema: {type: integer, default: 1000, minimum: 1, maximum: 10000}}
        - {$ref: "#/components/parameters/filter"}
      responses:
        "200":
          description: A page, which ends early once it holds 4 MiB. A value that beat concurrent writes has `conflicts`.
          content:
            application/json:
              schema:
                properties:
                  values: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  more: {type: boolean}
        "403": {description: It is private and the caller is not a reader.}
        "404": {description: "This node does not hold the topic, or `subject` has no value."}
  /api/v1/state-changes/{topic}:
    parameters: [{$ref: "#/components/parameters/topic"}]
    get:
      summary: Join the topic and follow its values, as server-sent events
      parameters: [{$ref: "#/components/parameters/filter"}]
      responses:
        "200": {description: "`snapshot`, each value, `caught-up`, and then each new value or `unset`."}
  /api/v1/topics/{topic}/events:
    parameters: [{$ref: "#/components/parameters/topic"}]
    get:
      summary: Join the topic and follow it, as server-sent events
      parameters:
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/filter"}
        - {$ref: "#/components/parameters/lastEventId"}
      responses:
        "200": {$ref: "#/components/responses/Events"}
    post:
      summary: Publish an event, or ask to where the caller may only ask
      parameters:
        - {name: wait, in: query, description: Whether to wait for a publisher's answer to a request., schema: {type: boolean, default: true}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}
      responses:
        "200": {description: It is on disk., content: {application/json: {example: {cid: bafyrei…}}}}
        "202": {description: "With `wait=false`: the request is kept, and `request` is its id. Post it again under its `id` to learn its fate."}
        "403": {description: "The rules forbid it, or a publisher refused it, now or under this `id` before."}
        "409": {description: "The `id` was used for another payload, subject, header or parent."}
        "504": {description: "No publisher answered the request in 10 s, or the disk failed in mid-write. It may still be published."}
  /api/v1/topics/{topic}/events/{cid}:
    parameters: [{$ref: "#/components/parameters/topic"}]
    delete:
      summary: Have every node erase an event (needs write access, and the identity of its author or the topic's owner)
      parameters:
        - {name: cid, in: path, required: true, schema: {type: string}, description: "The event, or the id of the caller's waiting request."}
        - {name: as, in: query, schema: {type: string}, description: Another identity of this node. For the owner only.}
        - {name: wait, in: query, description: Whether to wait for a publisher where the caller may only ask., schema: {type: boolean, default: true}}
      responses:
        "200": {description: "The deletion is on disk, now or from before.", content: {application/json: {example: {deleted: bafyrei…}}}}
        "202": {description: "With `wait=false`: it is kept as a request, and offered until a publisher answers."}
        "403": {description: The caller is neither its author nor the topic's owner.}
        "404": {description: The topic has no such event on this node.}
        "504": {description: "No publisher answered in 10 s, or the disk failed in mid-write. It is safe to repeat."}
  /api/v1/topics/{topic}/work:
    parameters: [{$ref: "#/components/parameters/topic"}]
    get:
      summary: Be a worker in a shared group, and get its share of the events as server-sent ones (needs write access too)
      parameters:
        - {name: group, in: query, required: true, schema: {type: string}}
        - {name: window, in: query, description: How many events may be unfinished at once., schema: {type: integer, minimum: 1, maximum: 256, default: 1}}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/filter"}
      responses:
        "200": {$ref: "#/components/responses/Events"}
  /api/v1/topics/{topic}/work/{cid}:
    parameters: [{$ref: "#/components/parameters/topic"}]
    post:
      summary: Finish an event that a worker's stream has given, or give it up as a dead letter
      parameters:
        - {name: cid, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [group]
              properties:
                group: {type: string}
                dead_letter: {type: string, description: The topic to publish the event to first.}
                reason: {type: string}
                tries: {type: integer}
      responses:
        "200": {description: It is finished., content: {application/json: {example: {finished: bafyrei…}}}}
        "403": {description: "The caller may not write the dead letter, or its topic has more readers than this one."}
        "404": {description: "No open stream of the caller has it in hand: it is finished, or goes to another worker."}
  /api/v1/topics/{topic}/files:
    parameters: [{$ref: "#/components/parameters/topic"}]
    post:
      summary: Publish an event that names the body as its file (needs write access)
      description: The query can also hold `header.NAME=VALUE`, for each of the event's headers.
      parameters:
        - {name: name, in: query, schema: {type: string}, description: The file's name.}
        - {name: type, in: query, schema: {type: string}, description: "Its media type. Default: Content-Type, or else by the name."}
        - {name: text, in: query, schema: {type: string}, description: The event's payload.}
        - {name: subject, in: query, schema: {type: string}}
        - {name: parent, in: query, schema: {type: string}}
        - {name: ttl, in: query, schema: {type: integer}, description: Seconds.}
        - {name: id, in: query, schema: {type: string}, description: A retry with the same id and file gives the first CID.}
        - {name: as, in: query, schema: {type: string}, description: Another identity of this node. For the owner only.}
      requestBody: {description: "The file itself, with a length or chunked. Not a form.", content: {"*/*": {}}}
      responses:
        "200": {description: The file and its event are on disk., content: {application/json: {example: {cid: bafyrei…}}}}
        "409": {description: The id was used for other content.}
        "413": {description: "It is larger than `max-file`, or than the topic's window or quota."}
        "504": {description: "No publisher answered in 10 s. The request and its file are kept."}
  /api/v1/files/{cid}:
    get:
      summary: The file of that event, fetched from other members as needed (needs read access to its topic; also HEAD)
      description: |
        Only common image, audio and video types and `text/plain` are served as such and inline. Any other file is an
        attachment of type `application/octet-stream`. If the bytes stop coming, the connection is closed.
      parameters:
        - {name: cid, in: path, required: true, schema: {type: string}}
        - {name: Range, in: header, schema: {type: string}, description: One range of bytes. Several give the whole file.}
        - {name: If-Range, in: header, schema: {type: string}, description: "The ETag, which is the CID in quotes."}
        - {name: If-None-Match, in: header, schema: {type: string}}
        - {name: download, in: query, schema: {type: boolean}, description: Make it an attachment whatever its type.}
        - {name: timeout, in: query, schema: {type: integer, default: 30}, description: Seconds to wait for the next bytes.}
        - {name: ticket, in: query, schema: {type: string}, description: "From `/link`, in place of the sign-in key."}
      responses:
        "200": {description: The file., content: {"*/*": {}}}
        "206": {description: "The part that `Content-Range` names.", content: {"*/*": {}}}
        "304": {description: The caller has it already.}
        "404": {description: "The event is not here, has no file, or is deleted, expired or withdrawn."}
        "416": {description: The range starts past the end.}
        "504": {description: No member sent the first bytes in time.}
  /api/v1/files/{cid}/link:
    get:
      summary: "A URL for an `<img>`, a `<video>` or a link, which can send no header"
      description: For the signed-in owner it holds a ticket, which opens that file alone until the node stops.
      parameters: [{name: cid, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: The URL., content: {application/json: {example: {url: "/api/v1/files/bafyrei…?ticket=5f3a…"}}}}
  /api/v1/events:
    get:
      summary: Follow every topic whose name matches, now or later, that the caller may read
      parameters:
        - {name: pattern, in: query, schema: {type: string, default: "#"}}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/filter"}
        - {$ref: "#/components/parameters/lastEventId"}
      responses:
        "200": {$ref: "#/components/responses/Events"}
  /api/v1/objects/{cid}:
    get:
      summary: An event, seal, descriptor or topic id
      parameters: [{name: cid, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: "`object` is the signed form, with links and keys as text and other bytes as base64."
          content:
            application/json:
              schema:
                properties:
                  kind: {enum: [event, seal, descriptor, topic]}
                  topic: {type: string}
                  withdrawn: {type: boolean}
                  object: {type: object}
                  event: {$ref: "#/components/schemas/Event"} # Only for an event that the caller can read.
        "404": {description: "This node does not hold it. The error says if it was deleted or has expired."}

  /api/v1/status:
    get:
      summary: The node and its links, as `alder status --json` prints them (admin)
      responses:
        "200":
          description: The node.
          content:
            application/json:
              example:
                listen: 127.0.0.1:4817
                node_id: 5f3a…
                uptime_ms: 61000
                topics: 3
                store_bytes: 81920
                links: [{address: "127.0.0.1:4818", node_id: 9c01…, path: direct, outbound: true, keeper: false,
                         age_ms: 900, bytes_sent: 512, bytes_received: 640}]
                remembered_peers: ["127.0.0.1:4818"]
  /api/v1/peers:
    post:
      summary: Remember a node's address and join through it (admin)
      requestBody: {required: true, content: {application/json: {example: {address: "127.0.0.1:4818"}}}}
      responses:
        "200": {description: Remembered.}

  /eventbus/websocket:
    get:
      summary: The Vert.x event bus, one JSON frame a WebSocket message
      responses:
        "101": {description: Switched to WebSocket.}
        "426": {description: "Another version than 13, which `Sec-WebSocket-Version` names."}
  /eventbus/info:
    get:
      summary: SockJS's description of the endpoint
      security: []
      responses:
        "200": {description: WebSocket is the one transport.}
  /eventbus/{server}/{session}/websocket:
    get:
      summary: The Vert.x event bus in SockJS framing
      parameters:
        - {name: server, in: path, required: true, schema: {type: string}}
        - {name: session, in: path, required: true, schema: {type: string}}
      responses:
        "101": {description: Switched to WebSocket.}
        "426": {description: "Another version than 13, which `Sec-WebSocket-Version` names."}

  /health:
    get:
      summary: Whether the node can store what it is sent
      security: []
      responses:
        "200": {description: It can., content: {application/json: {example: {status: healthy, version: 0.1.0}}}}
        "503": {description: "Writes fail, or the node is stopping. It recovers by itself once a write works."}
  /metrics:
    get:
      summary: Counters for Prometheus (once tokens exist, for an admin or the `metrics` scope)
      responses:
        "200": {description: The text exposition format.}
  /openapi.yaml:
    get:
      summary: This text
      security: []
      responses:
        "200": {description: This text.}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: From `alder token create`.}
    tokenInQuery: {type: apiKey, in: query, name: access_token, description: For clients that cannot set a header.}
    session:
      type: apiKey
      in: header
      name: Alder-Session
      description: The key in the link `http://HOST:PORT/#key=KEY` that `alder node` prints. It ends with that process.
  parameters:
    topic: {name: topic, in: path, required: true, schema: {type: string}, example: "%40open%2Fnews"}
    filter: {name: filter, in: query, schema: {type: string}, description: One pattern over subjects. A second one is refused.}
    from: {name: from, in: query, schema: {type: string}, description: "`now`, an event's `cursor`, an id of the stream, or `start`, the default."}
    lastEventId: {name: Last-Event-ID, in: header, schema: {type: string}, description: Overrides `from`.}
  responses:
    Error:
      description: The cause.
      content: {application/json: {schema: {required: [error], properties: {error: {type: string}}}}}
    Topic:
      description: The topic.
      content: {application/json: {schema: {$ref: "#/components/schemas/Topic"}}}
    Events:
      description: |
        The subscription is in effect once the response's headers arrive. An event is an unnamed message whose data
        is an Event and whose id resumes after it: on any node for one topic, and on this node for a pattern (another
        starts from the beginning). An ephemeral event has no id. The stream opens with an id of its own.
        With `Accept: text/event-stream`, what would be a 5xx is a stream that ends after `failure`.
        The named messages are `withdrawn` (`{"withdrawn": CID, "topic": …}`), `deleted`
        (`{"deleted": CID, "topic": …}`), `expired` (`{"expired": CID, "topic": …}`), `fork`
        (`{"fork": SEAL, "topic": …}`), `gap` (`{"gap": TIME, "topic": …}`), `caught-up` (`{}`), and, last of all,
        `failure` (`{"error": …}`).
      content: {text/event-stream: {}}
  schemas:
    SendRequest:
      required: [streamId, messageUuid, message]
      properties:
        streamId: {type: string}
        messageUuid: {type: string, description: "With writeToDB, a retry under it adds nothing on a node that holds it, and another message gets 409."}
        message: {description: Any JSON value., nullable: true}
        inMemoryStreamSize: {type: integer, default: 100, minimum: 0, description: Fixed by a stream's first send.}
        blockingSendTimeoutSeconds: {type: integer, description: "Wait for room, instead of dropping the oldest."}
        writeToDB: {type: boolean, description: Publish an event to the topic of that name instead.}
        dbTTLSeconds: {type: integer, default: 86400}
    ReceiveResponse:
      required: [message, timestamp]
      properties:
        messageUuid: {type: string}
        message: {nullable: true}
        timestamp: {type: string, format: date-time}
        dbResumeToken: {type: string}
    Message:
      description: One of `text` and `base64` is required, but for an unset.
      properties:
        text: {type: string}
        base64: {type: string}
        parent: {type: string, description: "The CID of the event that it answers, in a topic with CUSTOM linking."}
        subject: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        set: {type: boolean, description: It is the value of its subject.}
        unset: {type: boolean, description: Its subject has no value.}
        ttl: {type: number, description: Seconds.}
        id: {type: string, description: A retry with the same id and content gives the first CID and adds nothing.}
        as: {type: string, description: Another identity of this node. For the owner only.}
    Event:
      description: As `alder log --json` prints it. A payload that is not UTF-8 comes as `base64`.
      example: {cid: bafyrei…, topic: "@open/news", author: 12D3KooW…, publisher: 12D3KooW…, parent: null,
                created: "2026-12-25T08:00:00.000Z", seal: bafyrei…, order: …, cursor: …, subject: a/b,
                headers: {lang: en}, file: {name: a.png, size: 5120, type: image/png}, ttl: 3600, expires_in_ms: 3540000, text: hello}
    Topic:
      description: As `alder topic show --json` prints it. `descriptor` holds the rules, and is null until they arrive.
      example: {topic: "@12D3KooW…/news", id: bafyrei…, name: news, owner: 12D3KooW…, descriptor: {},
                descriptor_cid: bafyrei…, subtopics: [], admins: [], history: all, left: [], leaving: false,
                joined: true, kept: false, events: 2, heads: 1, forks: 0,
                pending: 0, refused: 0, seals: 3, withdrawn: 0, invalid: 0, missing: 0, bytes: 1420, only_here: 0, stored_by: 1,
                excluded: false, members: 1, caught_up: true, caught_up_ago_ms: 0, left_behind: 0, floor: null, retain: null,
                files: 0, file_bytes: 0, files_only_here: 0, files_being_taken: 0, files_wanted: 0, fetches_files: 1048576}
    NewTopic:
      required: [name]
      properties:
        name: {type: string}
        allow: {type: array, items: {type: string}, description: "Who else publishes: peers, or `anyone`."}
        requests: {type: array, items: {type: string}, description: "Who may ask: peers, or `anyone`."}
        readers: {type: array, items: {type: string}, description: Makes it private.}
        admins: {type: array, items: {type: string}, description: "Who else may add and remove peers, and delete events."}
        history: {enum: [all, joined], description: "What a new reader gets. The default is `joined` in a chat group."}
        private: {type: boolean}
        linking: {enum: [last-seen, custom]}
        ephemeral: {type: boolean}
