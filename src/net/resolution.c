#include "net/resolution.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct resolution {
    uv_async_t answered;
    resolution_done *done;
    void *context;
    int family;

    pthread_mutex_t mutex;
    int holders; /* The loop and the thread. */
    bool abandoned;
    int code;
    struct addrinfo *found;

    char host[];
};

static void release(struct resolution *resolution)
{
    pthread_mutex_lock(&resolution->mutex);
    bool last = --resolution->holders == 0;
    pthread_mutex_unlock(&resolution->mutex);
    if (!last)
        return;
    uv_freeaddrinfo(resolution->found);
    pthread_mutex_destroy(&resolution->mutex);
    free(resolution);
}

static void *look_up(void *argument)
{
    struct resolution *resolution = argument;
    struct addrinfo hints = {.ai_family = resolution->family, .ai_socktype = SOCK_STREAM}, *found = NULL;
    int code = getaddrinfo(resolution->host, NULL, &hints, &found);
    pthread_mutex_lock(&resolution->mutex);
    resolution->code = code;
    resolution->found = code == 0 ? found : NULL;
    if (!resolution->abandoned)
        uv_async_send(&resolution->answered);
    pthread_mutex_unlock(&resolution->mutex);
    release(resolution);
    return NULL;
}

static void on_closed(uv_handle_t *answered)
{
    release(answered->data);
}

void resolution_abandon(struct resolution *resolution)
{
    if (!resolution)
        return;
    pthread_mutex_lock(&resolution->mutex);
    resolution->abandoned = true;
    pthread_mutex_unlock(&resolution->mutex);
    uv_close((uv_handle_t *)&resolution->answered, on_closed);
}

static void on_answered(uv_async_t *answered)
{
    struct resolution *resolution = answered->data;
    resolution_abandon(resolution); /* Its memory lasts until the handle has closed. */
    int code = resolution->code;
    const char *failure = code == 0 ? NULL : code == EAI_NONAME ? "no host has that name" : gai_strerror(code);
    resolution->done(resolution->context, resolution, resolution->found, failure);
}

struct resolution *resolution_start(uv_loop_t *loop, const char *host, int family, resolution_done *done, void *context)
{
    struct resolution *resolution = calloc(1, sizeof *resolution + strlen(host) + 1);
    if (!resolution)
        return NULL;
    *resolution = (struct resolution){.done = done, .context = context, .family = family, .holders = 2};
    memcpy(resolution->host, host, strlen(host) + 1);
    if (uv_async_init(loop, &resolution->answered, on_answered) != 0) {
        free(resolution);
        return NULL;
    }
    resolution->answered.data = resolution;
    pthread_mutex_init(&resolution->mutex, NULL);
    pthread_t thread; /* It inherits the loop thread's mask of signals. */
    if (pthread_create(&thread, NULL, look_up, resolution) != 0) {
        resolution->holders = 1;
        resolution_abandon(resolution);
        return NULL;
    }
    pthread_detach(thread);
    return resolution;
}
