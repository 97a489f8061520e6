/* The parameters of the kernels that sample, which the host includes too. */
#ifndef TK_REDUCE_SAMPLE_PARAMS_H
#define TK_REDUCE_SAMPLE_PARAMS_H

/* A number for each row, from a tensor if it has a dtype. */
typedef struct {
    i64 offset, stride;
    i32 dtype;
    float otherwise;
} sample_setting;

typedef struct {
    sample_setting temperature, top_k, top_p, min_p, penalty, seed, position, device_counter;
    u64 first_seed, site, counter, first_row;
    i32 all_top_k;
    float softcap;
} sample_params;

#endif
