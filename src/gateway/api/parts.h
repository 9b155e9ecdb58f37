/* What the routes reach through request->context. */
#ifndef ALDER_GATEWAY_API_PARTS_H
#define ALDER_GATEWAY_API_PARTS_H

struct api_parts {
    struct streams *streams;
    struct replays *replays;
    struct bridge *bridge;
};

#endif
