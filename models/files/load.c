/* Matches a folder's tensors with a model's, and only then reads them. */
#include "models/files/checkpoint.h"
#include "models/files/quantized.h"
#include "models/files/transfer.h"

#include <fnmatch.h>

struct lm_checkpoint {
    const char *folder;
    const lm_family *family;
    lm_stored_tensors stored;
    lm_stored_products products; /* those that end up quantised */
    const lm_model *model;
    lm_named_tensors named;
    lm_stored_tensor *sources; /* one for each of those */
};

static void refuse_stacked_experts(lm_work *work, const lm_stored_tensors *stored) {
    for (int64_t i = 0; i < stored->count; i++)
        if (!fnmatch("*.experts.gate_up_proj", stored->list[i].name, 0))
            LM_REFUSE(work,
                      "%s: tensor %s has all of a layer's experts; save the model with a tensor "
                      "for each, as save_pretrained does unless save_original_format is False",
                      stored->list[i].path, stored->list[i].name);
}

lm_checkpoint *lm_open_checkpoint(lm_work *work, const char *folder, const lm_checkpoint_info *info,
                                  lm_config *config, lm_packing asked) {
    lm_checkpoint *c = lm_allocate(work, 1, sizeof *c);
    *c = (lm_checkpoint){folder, info->family, .stored = lm_read_safetensors(work, folder)};
    refuse_stacked_experts(work, &c->stored);
    if (!work->status && (asked.kind || info->quantization.kind))
        c->products = lm_find_products(work, folder, &c->stored, info, config, asked);
    return c;
}

/* Tied weights may be stored under either name, or under both if they agree. */
static const lm_stored_tensor *choose_tied(lm_work *work, const lm_checkpoint *c,
                                           const lm_stored_tensor *tokens) {
    const char *name = "lm_head.weight";
    const lm_stored_tensor *head = lm_claim_stored(
        &c->stored, lm_format(work, "%s%s", c->family->naming->head_prefix, name), name);
    if (!head) return tokens;
    lm_check_fit(work, head, c->named.list);
    if (tokens && !lm_have_same_data(work, tokens, head))
        LM_REFUSE(work,
                  "%s: %s differs from %s, but tie_word_embeddings is true; set it to false "
                  "in config.json to use both",
                  head->path, head->name, tokens->name);
    return head;
}

void lm_match_weights(lm_work *work, lm_checkpoint *c, const lm_model *model) {
    c->model = model, c->named = lm_name_tensors(work, c->family, model, NULL);
    c->sources = lm_allocate(work, c->named.count, sizeof *c->sources);
    for (int64_t i = 0; i < c->named.count && !work->status; i++) {
        const lm_named_tensor *wanted = &c->named.list[i];
        const lm_stored_tensor *found =
            lm_claim_stored(&c->stored, wanted->name, wanted->other_name);
        if (found) lm_check_fit(work, found, wanted);
        if (i == 0 && model->config.ties_head) found = choose_tied(work, c, found);
        if (found)
            c->sources[i] = *found;
        else
            LM_REFUSE(work, LM_MISSING_TENSOR, c->folder, wanted->name);
    }
    for (int64_t i = 0; i < c->stored.count; i++) {
        const lm_stored_tensor *t = &c->stored.list[i];
        if (!t->is_claimed && !lm_is_skipped(c->family, t->name))
            LM_REFUSE(work, "%s: tensor %s is unexpected: config.json has no place for it", t->path,
                      t->name);
    }
}

void lm_read_weights(lm_work *work, const lm_checkpoint *c) {
    lm_read_tensors(work, c->sources, &c->named);
    lm_offset_norms(work, c->model);
    lm_read_products(work, &c->products, c->model);
}
