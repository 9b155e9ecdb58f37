/* The node's and the gateway's counters, in Prometheus's text format. */
#include <inttypes.h>
#include <string.h>

#include "gateway/api/handlers.h"

struct description {
    const char *name; /* A counter's ends in "_total". */
    const char *help;
};

static const struct description GATEWAY_METRICS[METRIC_COUNT] = {
    [METRIC_CONNECTIONS] = {"gateway_connections", "Open HTTP and event-bus connections."},
    [METRIC_PARKED] = {"gateway_waiting_requests", "HTTP requests that wait for their answer, this one included."},
    [METRIC_SUBSCRIPTIONS] = {"gateway_subscriptions", "Subscriptions held for clients."},
    [METRIC_UPLOADS] = {"gateway_uploads", "Files that clients are sending."},
    [METRIC_DOWNLOADS] = {"gateway_downloads", "Files that clients are being sent."},
    [METRIC_STREAMS] = {"gateway_streams", "In-memory streams that live on this node."},
    [METRIC_STREAM_MESSAGES] = {"gateway_stream_messages", "Messages held in those streams."},
    [METRIC_STREAM_BYTES] = {"gateway_stream_bytes", "Memory that those messages take."},
    [METRIC_REQUESTS] = {"gateway_requests_total", "HTTP requests."},
    [METRIC_REFUSALS] = {"gateway_refusals_total", "HTTP requests answered with an error other than 424."},
    [METRIC_SENT] = {"gateway_stream_sent_total", "Messages that this node's streams accepted."},
    [METRIC_RECEIVED] = {"gateway_stream_received_total", "Messages that receivers took from them."},
    [METRIC_DROPPED] = {"gateway_stream_dropped_total", "Messages that a full stream dropped."},
    [METRIC_HANDED_OVER] = {"gateway_stream_handed_over_total", "Messages that moved to another node."},
    [METRIC_FRAMES] = {"gateway_bus_frames_total", "Event-bus frames from clients."},
};

static void put_metric(struct buffer *out, struct description metric, uint64_t value)
{
    char text[512];
    (void)snprintf(text, sizeof text, "# HELP alder_%s %s\n# TYPE alder_%s %s\nalder_%s %" PRIu64 "\n", metric.name,
                   metric.help, metric.name, strstr(metric.name, "_total") ? "counter" : "gauge", metric.name, value);
    buffer_append_text(out, text);
}

enum alder_status route_metrics(struct request *request, struct alder_error *err)
{
    struct buffer *out = &request->answer;
    struct alder_node_info *node;
    TRY(alder_node_info(request->hub->options.node, &node, err));
    put_metric(out, (struct description){"uptime_seconds", "Since the node started."}, node->uptime_ms / 1000);
    put_metric(out, (struct description){"links", "Open links to other nodes."}, node->link_count);
    put_metric(out, (struct description){"relay_circuits", "Circuits carried for other nodes."}, node->relay_circuits);
    put_metric(out, (struct description){"routing_table_size", "Nodes in the routing table."},
               node->routing_table_size);
    put_metric(out, (struct description){"topics", "Topics held."}, node->topics);
    put_metric(out, (struct description){"store_bytes", "Size of the database."}, node->store_bytes);
    put_metric(out, (struct description){"files", "Files that the events held name."}, node->files);
    put_metric(out, (struct description){"file_bytes", "How much of them is here."}, node->file_bytes);
    put_metric(out,
               (struct description){"files_only_here", "Files published here that no other node is known to hold."},
               node->files_only_here);
    put_metric(out, (struct description){"kept_topics", "Topics kept only for other nodes."}, node->kept_topics);
    put_metric(out, (struct description){"kept_topics_awake", "Those that are in use."}, node->kept_topics_awake);
    put_metric(out, (struct description){"kept_bytes", "What they take of the quota."}, node->kept_bytes);
    put_metric(out, (struct description){"kept_pinned_bytes", "The part that may not be dropped yet."},
               node->kept_pinned_bytes);
    for (size_t i = 0; i < node->counter_count; i++) {
        char name[96];
        (void)snprintf(name, sizeof name, "%s_total", node->counters[i].name);
        put_metric(out, (struct description){name, "As in 'alder status'."}, node->counters[i].value);
    }
    alder_free(node);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        put_metric(out, GATEWAY_METRICS[i], request->hub->metrics[i]);
    return ALDER_OK;
}
