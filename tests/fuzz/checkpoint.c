/* The input is a model's folder: each file is its name, a line feed and its contents, and a line of
 * "---" comes between two. Safetensors that start with a brace are the header, a line feed and the
 * data, and get the header's length here. The device only plans, and runs nothing. */
#include "api/runtime/choice.h"
#include "models/files/checkpoint.h"
#include "models/files/generation_config.h"
#include "models/files/safetensors.h"
#include "models/generation.h"
#include "models/training.h"
#include "tests/chips.h"
#include "tests/fuzz/harness.h"
#include "tests/gate/recorder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FOLDER "folder"

static void put_member(span contents) {
    static const char *const paths[] = {
        FOLDER "/config.json",       FOLDER "/generation_config.json",
        FOLDER "/model.safetensors", FOLDER "/model.safetensors.index.json",
        FOLDER "/a.safetensors",     FOLDER "/b.safetensors",
        FOLDER "/pytorch_model.bin"};
    span name = cut(&contents, "\n"), header = {name.bytes, 0};
    bool has_header = *contents.bytes == '{' && !strstr(name.bytes, ".json");
    if (has_header) header = cut(&contents, "\n");
    uint64_t length = header.size;
    span parts[] = {{(char *)&length, has_header ? sizeof length : 0}, header, contents};
    for (int i = 0; i < COUNT(paths); i++)
        if (!strcmp(name.bytes, paths[i] + sizeof FOLDER)) put_file(paths[i], parts, COUNT(parts));
}

/* A refusal must say where the fault is. */
static bool is_accepted(const lm_work *work) {
    if (!work->status) return true;
    EXPECT(work->status == TERN_ERROR_INVALID_ARGUMENT && is_safe_to_show(work->message));
    EXPECT(strstr(work->message, FOLDER));
    return false;
}

static void expect_stored(const lm_stored_tensors *all, const lm_stored_tensor *t) {
    struct stat facts;
    EXPECT(lm_find_stored(all, t->name) == t && !stat(t->path, &facts));
    EXPECT(t->offset > 8 && t->size >= 0 && t->size <= facts.st_size - t->offset);
    uint64_t size = tern_dtype_size(t->dtype);
    for (int64_t axis = 0; axis < t->rank; axis++) size *= (uint64_t)t->shape[axis];
    EXPECT(!t->dtype || size == (uint64_t)t->size);
    for (const lm_stored_tensor *other = all->list; other < t; other++)
        EXPECT(strcmp(other->path, t->path) != 0 || other->offset + other->size <= t->offset ||
               t->offset + t->size <= other->offset);
}

static void try_safetensors(void) {
    lm_work work = {0};
    lm_stored_tensors stored = lm_read_safetensors(&work, FOLDER);
    EXPECT(is_accepted(&work) || !stored.count);
    for (int64_t i = 0; i < stored.count; i++) expect_stored(&stored, &stored.list[i]);
    lm_free(&work);
}

static void expect_frequencies(lm_work *work, const lm_config *c, int64_t length) {
    tern_rope_frequencies_args rope = c->rope;
    rope.length = length;
    float scale, *frequencies = lm_allocate(work, c->head / 2, sizeof *frequencies);
    int64_t rotated;
    EXPECT(!tern_rope_frequencies(&rope, frequencies, &rotated, &scale));
    EXPECT(rotated <= c->head && isfinite(scale));
    for (int64_t i = 0; i < rotated / 2; i++) EXPECT(isfinite(frequencies[i]));
}

static bool is_probability(double p) { return p >= 0 && p <= 1; }

static void expect_config(lm_work *work, const lm_config *c, const lm_checkpoint_info *info) {
    EXPECT(c->vocabulary > 0 && c->vocabulary <= INT32_MAX && c->width > 0 && c->hidden > 0);
    EXPECT(c->layers > 0 && c->head > 0 && c->kv_heads > 0 && c->heads % c->kv_heads == 0);
    EXPECT(info->max_positions > 0 && isfinite(c->epsilon) && c->epsilon >= 0);
    EXPECT(!c->has_padding || (c->padding_id >= 0 && c->padding_id < c->vocabulary));
    for (int64_t layer = 0; layer < c->layers; layer++)
        EXPECT(c->window > 0 || !lm_layer_of(c, layer).is_windowed);
    EXPECT(c->experts_per_token <= c->experts && (c->experts_per_token > 0) == (c->experts > 0));
    EXPECT(is_probability(c->embedding_dropout) && is_probability(c->attention_dropout) &&
           is_probability(c->residual_dropout));
    for (int64_t length = 1; !c->learned_positions && length <= INT32_MAX; length <<= 10)
        expect_frequencies(work, c, length);
}

static lm_work work_on_recorder(void) {
    static const vendor maker = {.backend = "recorder"};
    static const chip posed = {&small_gpu, &maker, "", false};
    static recording kernels;
    static lm_work work;
    if (work.device) return work;
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.cache_dir = "/dev/null";
    EXPECT(!tern_device_open_on(recorder_for(&posed, &kernels), 0, &options, &work.device));
    EXPECT(!tern_stream_create(work.device, &work.stream));
    return work;
}

/* No op may refuse a model that has loaded. */
static void expect_to_run(lm_work *work, const lm_model *model) {
    lm_training_options training = {.batch = 1, .length = 2, .has_dropout = true};
    if (model->weights.gradient_dtype)
        lm_train_step(work, lm_create_training(work, model, training));
    lm_generator_options options = {&(lm_decoding){.max_new_tokens = 2}, 1, 64, false};
    lm_sequences prompts = {&(lm_sequence){(int32_t[2]){0}, 2}, 1};
    lm_rehearse(work, lm_create_generator(work, model, options, prompts), prompts);
    EXPECT(!work->status);
}

static void try_model(void) {
    lm_work work = work_on_recorder();
    lm_config config;
    lm_checkpoint_info info;
    lm_read_config(&work, FOLDER, &config, &info);
    if (is_accepted(&work)) {
        expect_config(&work, &config, &info);
        lm_checkpoint *checkpoint =
            lm_open_checkpoint(&work, FOLDER, &info, &config, (lm_packing){0});
        bool is_quantized = info.quantization.kind;
        lm_model *model = lm_create_model(&work, &config, is_quantized ? TERN_BF16 : TERN_F32,
                                          is_quantized || config.experts ? 0 : TERN_F32);
        lm_match_weights(&work, checkpoint, model);
        lm_read_weights(&work, checkpoint);
        if (work.status == TERN_ERROR_OUT_OF_MEMORY)
            EXPECT(strstr(work.message, "too large for the device"));
        else if (is_accepted(&work))
            expect_to_run(&work, model);
    }
    lm_free(&work);
    EXPECT(!tern_stream_wait(work.stream));
}

/* The sanitizers see a setting that reaches outside the scores. */
static void try_decoding(void) {
    enum { VOCABULARY = 64, PROMPT = 1, LENGTH = 8 };
    lm_work work = {0};
    lm_decoding how = lm_read_generation_config(&work, FOLDER, VOCABULARY);
    how.max_new_tokens = LENGTH - PROMPT;
    int32_t ids[LENGTH] = {0};
    for (int length = PROMPT; length < LENGTH && is_accepted(&work); length++) {
        float values[VOCABULARY] = {1, -1}, room[LENGTH];
        ids[length] = lm_choose_token(&how, (lm_sequence){ids, length}, PROMPT,
                                      (lm_scores){values, VOCABULARY, room});
        EXPECT(ids[length] >= 0 && ids[length] < VOCABULARY);
    }
    lm_free(&work);
}

void try_input(span input) {
    EXPECT(!mkdir(FOLDER, 0700));
    while (input.size) put_member(cut(&input, "\n---\n"));
    try_safetensors();
    try_model();
    try_decoding();
    empty_folder();
}
