/* Makes every call that generation can make, on a stream that only prepares. */
#include <stdio.h>

#include "models/tool/commands.h"
#include "models/tool/starting.h"

static void rehearse(lm_work *whole, const lm_model *model, const lm_decoding *how, int64_t rows,
                     int64_t longest) {
    lm_work work = lm_branch(whole);
    lm_generator_options options = {how, rows, longest, false};
    lm_rehearse_all(&work, lm_create_generator(&work, model, options, (lm_sequences){0}), longest);
    lm_join(whole, &work);
}

void command_pack(lm_work *work, const options *o, const inputs *in) {
    lm_decoding how = read_decoding(work, o, in), greedy = how;
    greedy.sampling = (lm_sampling){0};
    stored_model stored = open_model(work, o, in);
    lm_set_preparing(work, true);
    const lm_model *model = place_model(work, &stored, 0);
    lm_read_weights(work, stored.checkpoint);
    int64_t longest = o->length ? o->length : in->info.max_positions;
    for (int64_t rows = 0; rows < o->batch && !work->status;) {
        rows = rows_for(o, rows + 1);
        rehearse(work, model, &greedy, rows, longest);
        if (how.sampling.temperature) rehearse(work, model, &how, rows, longest);
    }
    lm_set_preparing(work, false);
    tern_device_info info = lm_describe_device(work);
    if (!work->status)
        printf("packed %s in %s for %s, in %s\n", in->folder, tern_dtype_name(stored.dtype),
               info.name, o->out);
}
