/* Makes every call that generation can make, on a stream that only prepares. */
#include <stdio.h>

#include "models/tool/commands.h"
#include "models/tool/starting.h"

static void rehearse(lm_work *whole, const lm_model *model, lm_decoding how, int64_t rows,
                     int64_t longest) {
    /* Each has kernels of its own, and the values make no others. */
    static const lm_sampling samplings[] = {{.temperature = 0},
                                            {.temperature = 1, .top_p = 1},
                                            {.temperature = 1, .top_p = 1, .top_k = 50}};
    for (int i = 0; i < LM_COUNT(samplings); i++) {
        lm_work work = lm_branch(whole);
        how.sampling = samplings[i];
        lm_generator_options options = {&how, rows, longest, false};
        lm_rehearse_all(&work, lm_create_generator(&work, model, options, (lm_sequences){0}),
                        longest);
        lm_join(whole, &work);
    }
}

static void pack(lm_work *whole, const options *o, const inputs *in, const stored_model *stored,
                 lm_decoding how) {
    lm_work work = lm_branch(whole);
    lm_set_preparing(&work, true);
    const lm_model *model = place_model(&work, stored, 0);
    lm_read_weights(&work, stored->checkpoint);
    for (int64_t rows = 0; rows < o->batch && !work.status;) {
        rows = rows_for(o, rows + 1);
        rehearse(&work, model, how, rows, o->length ? o->length : in->info.max_positions);
    }
    lm_set_preparing(&work, false);
    tern_device_info info = lm_describe_device(&work);
    if (!work.status)
        printf("packed %s in %s for %s, in %s\n", in->folder, tern_dtype_name(stored->dtype),
               info.name, o->out);
    lm_join(whole, &work);
}

void command_pack(lm_work *work, const options *o, const inputs *in) {
    lm_decoding how = read_decoding(work, o, in);
    stored_model stored = open_model(work, o, in);
    pack(work, o, in, &stored, how);
    /* Unless it is given, converse has another dtype than generate. */
    tern_dtype first = stored.dtype;
    stored.dtype = choose_dtype(work, o, in, CONVERSE);
    if (stored.dtype != first) pack(work, o, in, &stored, how);
}
