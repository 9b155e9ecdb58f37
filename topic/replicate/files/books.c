#include "topic/replicate/files/books.h"

#include "topic/history/write/files.h"

static bool find_in(struct env *env, const struct history_view *view, const struct file_id *id, struct file_entry *out)
{
    struct alder_error err;
    return view != NULL && env_check(env, files_find(view, id, out, &err), &err) && file_entry_stands(out);
}

bool books_find(struct books *books, const struct file_id *id, struct file_entry *out)
{
    struct env *env = books->env;
    return books_totals(books)->count > 0 && find_in(env, env_view(env), id, out) &&
           find_in(env, history_pending(env->history), id, out);
}

const struct file_ref *books_find_ref(struct books *books, const struct file_id *id)
{
    uint64_t changes = books_totals(books)->changes;
    if (books->has_recent && books->recent_changes == changes && file_id_equal(&books->recent.id, id))
        return &books->recent;
    struct file_entry file;
    books->has_recent = books_find(books, id, &file);
    if (!books->has_recent)
        return NULL;
    books->recent = file.ref;
    books->recent_changes = changes;
    return &books->recent;
}

enum stance books_decide(struct books *books, const struct file_entry *file)
{
    struct env *env = books->env;
    if (file->is_whole)
        return STANCE_WHOLE;
    enum stance declining = file->held_bytes > 0 ? STANCE_SOME : STANCE_DECLINES;
    if (!files_policy_takes(history_state(env->history), file->ref.size))
        return declining;
    if (file->is_reserved || !env_may_write(env))
        return STANCE_TAKING;
    struct alder_error err;
    enum alder_status status = history_reserve_file(env->history, &file->ref.id, &err);
    env_wrote(env);
    if (status == ALDER_LIMIT)
        return declining;
    return status != ALDER_BUSY && env_check(env, status, &err) ? STANCE_TAKING : STANCE_NO_ROOM;
}

enum stance books_stance(struct books *books, const struct file_id *id)
{
    struct file_entry file;
    if (!books_find(books, id, &file))
        return STANCE_UNKNOWN;
    enum stance stance = books_decide(books, &file);
    if (stance == STANCE_WHOLE && !(find_in(books->env, env_view(books->env), id, &file) && file.is_whole))
        return STANCE_TAKING;
    return stance;
}
