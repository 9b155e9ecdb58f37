#include "tests/topic/replicate/trading.h"

#include "topic/history/write/files.h"

static struct alder_error err;

void guest_set_policy(struct guest *guest, uint64_t policy)
{
    assert_ok(history_set_file_policy(replica_history(guest_replica(guest)), policy, &err));
    replica_history_written(guest_replica(guest), cluster_moment(guest->node));
}

void guest_want_range(struct guest *guest, const struct sample_file *file, uint64_t ticket, uint32_t first,
                      uint32_t end)
{
    assert_soon(10000, guest_knows(guest, file));
    guest_rack(guest)->progress[ticket] = (struct file_progress){0};
    struct file_want want = {ticket, file->ref.id, first, end};
    assert_ok(replica_want_file(guest_replica(guest), &want, cluster_moment(guest->node), &err));
}

void guest_want(struct guest *guest, const struct sample_file *file)
{
    guest_want_range(guest, file, TICKET, 0, UINT32_MAX);
}

enum file_stage guest_stage(const struct guest *guest)
{
    return guest_rack(guest)->progress[TICKET].stage;
}

static bool find_entry(const struct guest *guest, const struct sample_file *file, struct file_entry *out)
{
    struct history_view view;
    return history_view_open(&view, cluster_store(guest->node), club_topic(), NULL) == ALDER_OK &&
           files_find(&view, &file->ref.id, out, NULL) == ALDER_OK && file_entry_stands(out);
}

bool guest_knows(const struct guest *guest, const struct sample_file *file)
{
    struct file_entry entry;
    return find_entry(guest, file, &entry);
}

bool guest_holds(const struct guest *guest, const struct sample_file *file)
{
    struct file_entry entry;
    if (!find_entry(guest, file, &entry) || !entry.is_whole)
        return false;
    assert_int_equal(rack_count_leaves(guest_rack(guest), file, MARK_DURABLE), file_leaf_count(file->ref.size));
    return true;
}

bool guests_are_neighbours(const struct guest *a, const struct guest *b)
{
    struct contact contact;
    bool eager;
    for (size_t i = 0; replica_neighbour(guest_replica(a), i, &contact, &eager); i++)
        if (node_id_equal(&contact.id, &b->node->contact.id))
            return true;
    return false;
}

struct guest *club_add_distant(struct guest *from, struct guest *owner)
{
    for (;;) {
        struct guest *member = club_add_outsider(club_guest(club_size() - 1), ORDINARY);
        if (owner != NULL)
            club_update(owner, &(struct rules_change){.add_readers = {guest_id(member), 1}});
        club_run(500);
        club_join(member);
        club_run(2000);
        if (guest_status(member).neighbours > 0 && !guests_are_neighbours(member, from))
            return member;
    }
}
