#include "models/tool/resuming.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/paths.h"
#include "models/files/fingerprint.h"
#include "models/files/training_state.h"

static bool holds_run(lm_work *work, const char *folder) {
    return folder && lm_path_exists(lm_path_in(work, folder, LM_TRAINING_STATE));
}

const char *find_saved_run(lm_work *work, const options *o) {
    if (holds_run(work, o->out)) return o->out;
    if (!holds_run(work, o->folder))
        LM_REFUSE(work, "there is no run to resume: %s has no " LM_TRAINING_STATE,
                  o->out ? o->out : o->folder);
    return o->folder;
}

static const char *count_text(lm_work *work, int64_t count) {
    return lm_format(work, "%" PRId64, count);
}

/* The fewest digits that tell it from every other float. */
static const char *real_text(lm_work *work, float value) {
    for (int digits = 6;; digits++) {
        const char *text = lm_format(work, "%.*g", digits, value);
        if (strtof(text, NULL) == value) return text;
    }
}

static void set_text(json_t *strings, const char *key, const char *text) {
    json_object_set_new(strings, key, json_string(text));
}

/* `saved` has no object unless the run goes on from one. */
static void record_options(lm_work *work, const options *o, const batches *plan,
                           const lm_json *saved, json_t *strings) {
    const struct {
        const char *key, *title, *text;
    } settings[] = {
        {"dtype", "--dtype", tern_dtype_name(o->dtype)},
        {"length", "the longest sequence, after --length,", count_text(work, plan->length)},
        {"batch", "--batch, over all ranks,", count_text(work, plan->batch)},
        {"rate", "--rate", real_text(work, o->rate)},
        {"warmup", "--warmup", count_text(work, o->warmup)},
        {"decay", "--decay", real_text(work, o->decay)},
        {"clip", "--clip", real_text(work, o->clip)},
        {"seed", "--seed", count_text(work, o->seed)},
        {"no_dropout", "--no-dropout", o->has_no_dropout ? "on" : "off"},
    };
    for (int i = 0; i < LM_COUNT(settings); i++) {
        const char *was = lm_json_text(saved, settings[i].key, "missing");
        if (saved->object && strcmp(was, settings[i].text) != 0)
            LM_REFUSE(work, "cannot resume: %s is %s, but in the saved run it was %s",
                      settings[i].title, settings[i].text, was);
        set_text(strings, settings[i].key, settings[i].text);
    }
}

static bool differs(const lm_json *saved, const char *key, const char *text) {
    return saved->object && strcmp(lm_json_text(saved, key, ""), text) != 0;
}

static void record_inputs(lm_work *work, const options *o, const inputs *in, const lm_json *saved,
                          json_t *strings) {
    const char *loaded = lm_fingerprint_model(work, in->folder), *start = loaded;
    if (differs(saved, "model", loaded))
        LM_REFUSE(work, "cannot resume: the config or weights in %s changed after they were saved",
                  in->folder);
    if (!is_same_place(o->folder, in->folder)) {
        start = lm_fingerprint_model(work, o->folder);
        if (differs(saved, "start", start))
            LM_REFUSE(work, "cannot resume: the run in %s started from another model than %s",
                      in->folder, o->folder);
    } else if (saved->object && is_same_place(o->folder, o->out)) {
        start = lm_json_text(saved, "start", "");
    }
    set_text(strings, "start", start);

    const char *tokens = lm_fingerprint_sequences(work, in->sequences);
    if (differs(saved, "tokens", tokens))
        LM_REFUSE(work, "cannot resume: the run in %s had other tokens", in->folder);
    set_text(strings, "tokens", tokens);
}

static int64_t count_steps(lm_work *work, const options *o, const batches *plan,
                           const lm_json *saved) {
    if (!saved->object) return o->steps ? o->steps : (plan->sequences.count - 1) / plan->batch + 1;
    int64_t done = lm_recorded_count(saved, "step");
    int64_t steps = o->steps ? o->steps : lm_recorded_count(saved, "steps");
    if (steps < done)
        LM_REFUSE(work,
                  "cannot resume: --steps is %" PRId64 ", but the saved run has taken %" PRId64,
                  steps, done);
    return steps;
}

run_record record_run(lm_work *work, const options *o, const inputs *in, const batches *plan) {
    lm_json saved =
        o->resumes ? lm_read_training_record(work, in->folder) : (lm_json){.work = work};
    run_record record = {.strings = json_object()};
    record_inputs(work, o, in, &saved, record.strings);
    record_options(work, o, plan, &saved, record.strings);
    record.steps = count_steps(work, o, plan, &saved);
    set_text(record.strings, "steps", count_text(work, record.steps));
    json_decref(saved.object);
    return record;
}

void record_saved_model(lm_work *work, const run_record *record, const char *folder) {
    set_text(record->strings, "model", lm_fingerprint_model(work, folder));
}
