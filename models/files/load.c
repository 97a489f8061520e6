/* Matches a folder's tensors with a model's, and only then reads them. */
#include "models/files/checkpoint.h"
#include "models/files/transfer.h"

#include <string.h>

static bool have_same_data(lm_work *work, const lm_stored_tensor *a, const lm_stored_tensor *b) {
    bool is_same = a->dtype == b->dtype && a->size == b->size;
    lm_file a_file = lm_open_file(work, a->path), b_file = lm_open_file(work, b->path);
    lm_seek(work, &a_file, a->offset);
    lm_seek(work, &b_file, b->offset);
    lm_reader x = {.file = &a_file, .left = a->size}, y = {.file = &b_file, .left = b->size};
    while (is_same && lm_read_block(work, &x) && lm_read_block(work, &y))
        is_same = !memcmp(x.block, y.block, x.size);
    lm_close_file(work, &a_file);
    lm_close_file(work, &b_file);
    return is_same;
}

/* Tied weights may be stored under either name, or under both if they agree. */
static const lm_stored_tensor *choose_tied(lm_work *work, const lm_stored_tensor *tokens,
                                           const lm_stored_tensor *head) {
    if (tokens && !have_same_data(work, tokens, head))
        LM_REFUSE(work,
                  "%s: %s differs from %s, but tie_word_embeddings is true; set it to false "
                  "in config.json to use both",
                  head->path, head->name, tokens->name);
    return head;
}

/* The stored tensor for each named one. */
static const lm_stored_tensor *match(lm_work *work, const char *folder, lm_family family,
                                     bool ties_head, const lm_stored_tensors *stored,
                                     const lm_named_tensors *named) {
    lm_stored_tensor *sources = lm_allocate(work, named->count, sizeof *sources);
    bool *is_used = lm_allocate(work, stored->count + 1, sizeof *is_used);
    const lm_stored_tensor *tied_head = ties_head ? lm_find_stored(stored, LM_HEAD_NAME) : NULL;
    for (int64_t i = 0; i < named->count && !work->status; i++) {
        const lm_named_tensor *wanted = &named->list[i];
        const lm_stored_tensor *found = lm_find_stored(stored, wanted->name);
        if (!found) found = lm_find_stored(stored, wanted->bare_name);
        if (found) {
            is_used[found - stored->list] = true;
            lm_check_fit(work, found, wanted);
        }
        if (i == 0 && tied_head) {
            is_used[tied_head - stored->list] = true;
            lm_check_fit(work, tied_head, wanted);
            found = choose_tied(work, found, tied_head);
        }
        if (found)
            sources[i] = *found;
        else
            LM_REFUSE(work, "%s: tensor %s is missing, and config.json calls for it", folder,
                      wanted->name);
    }
    for (int64_t i = 0; i < stored->count; i++)
        if (!is_used[i] && !lm_is_buffer_name(family, stored->list[i].name))
            LM_REFUSE(work, "%s: tensor %s is unexpected: config.json has no place for it",
                      stored->list[i].path, stored->list[i].name);
    return sources;
}

void lm_load_weights(lm_work *work, const char *folder, const lm_checkpoint_info *info,
                     lm_model *model) {
    lm_stored_tensors stored = lm_read_safetensors(work, folder);
    lm_named_tensors named = lm_name_tensors(work, info->family, model, NULL);
    if (work->status) return;
    const lm_stored_tensor *sources =
        match(work, folder, info->family, model->config.ties_head, &stored, &named);
    lm_read_tensors(work, sources, &named);
}
