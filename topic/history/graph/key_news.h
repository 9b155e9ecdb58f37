/* What a new record, or opening the history, means for a private topic's keys. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_KEY_NEWS_H
#define ALDER_TOPIC_HISTORY_GRAPH_KEY_NEWS_H

#include "topic/history/graph/writer.h"
#include "topic/history/tables/topic_records.h"

/* For each grant and wish that is filed. */
void key_news_file(struct history *h, const struct held_record *held);
/* Wipes what the history remembers, and looks up what work the store holds. */
enum alder_status key_news_reload(struct history *h, struct alder_error *err);
void key_news_close(struct history *h);

#endif
