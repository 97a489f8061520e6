/* The frequencies of each kind of RoPE scaling, worked out on the host in f64. */
#include "api/core/args.h"

#include <math.h>
#include <tern/rope.h>

typedef tern_rope_frequencies_args config;

static bool is_set(double value) { return value != TERN_ROPE_UNSET; }
static bool is_positive(double value) { return isfinite(value) && value > 0; }

#define REQUIRE_POSITIVE(field)                                                                \
    TERN_REQUIRE(is_positive((double)c->field), #field " is %g%s; expected a positive number", \
                 (double)c->field, is_set((double)c->field) ? "" : " (unset)")

static double yarn_magnitude(double factor, double weight) {
    return factor <= 1 ? 1 : 1 + 0.1 * weight * log(factor);
}

/* The pair that makes `turns` whole turns over the original context. */
static double yarn_pair(const config *c, int64_t rotated, double turns) {
    return (double)rotated * log((double)c->original_max_position_embeddings / (2 * M_PI * turns)) /
           (2 * log(c->theta));
}

static double ramp(double x, double low, double high) {
    return fmin(fmax((x - low) / (high - low), 0), 1);
}

static double frequency(const config *c, int64_t rotated, int64_t pair) {
    double exponent = -2.0 * (double)pair / (double)rotated, plain = pow(c->theta, exponent),
           f = c->factor;
    double original = (double)c->original_max_position_embeddings;
    switch (c->scaling) {
    case TERN_ROPE_LINEAR: return plain / f;
    case TERN_ROPE_DYNAMIC: {
        double growth =
            f * fmax((double)c->length / (double)c->max_position_embeddings, 1) - (f - 1);
        return pair ? pow(c->theta * pow(growth, (double)rotated / (double)(rotated - 2)), exponent)
                    : 1;
    }
    case TERN_ROPE_LLAMA3: {
        double kept = ramp(original * plain / (2 * M_PI), c->low_freq_factor, c->high_freq_factor);
        return plain * (kept + (1 - kept) / f);
    }
    case TERN_ROPE_YARN: {
        double low = yarn_pair(c, rotated, c->beta_fast),
               high = yarn_pair(c, rotated, c->beta_slow);
        low = fmax(c->truncate ? floor(low) : low, 0);
        high = fmin(c->truncate ? ceil(high) : high, (double)rotated - 1);
        double scaled = ramp((double)pair, low, high == low ? high + 0.001 : high);
        return plain * (1 - scaled + scaled / f);
    }
    case TERN_ROPE_LONGROPE:
        return plain / ((double)c->length > original ? c->long_factor : c->short_factor)[pair];
    case TERN_ROPE_PROPORTIONAL:
        return (double)pair < floor(c->partial_rotary_factor * (double)rotated / 2) ? plain / f : 0;
    default: return plain;
    }
}

static double attention_factor(const config *c) {
    if (c->scaling != TERN_ROPE_YARN && c->scaling != TERN_ROPE_LONGROPE) return 1;
    if (is_set(c->attention_factor)) return c->attention_factor;
    if (c->scaling == TERN_ROPE_LONGROPE)
        return c->factor <= 1
                   ? 1
                   : sqrt(1 + log(c->factor) / log((double)c->original_max_position_embeddings));
    if (c->mscale > 0 && c->mscale_all_dim > 0)
        return yarn_magnitude(c->factor, c->mscale) / yarn_magnitude(c->factor, c->mscale_all_dim);
    return yarn_magnitude(c->factor, 1);
}

/* Checks what the kind of scaling uses, and fills in what follows from other fields. */
static tern_status complete(config *c, int64_t rotated) {
    tern_rope_scaling kind = c->scaling;
    if (kind == TERN_ROPE_DEFAULT) return TERN_OK;
    if (kind == TERN_ROPE_DYNAMIC) REQUIRE_POSITIVE(max_position_embeddings);
    if (kind == TERN_ROPE_LLAMA3 || kind == TERN_ROPE_YARN || kind == TERN_ROPE_LONGROPE) {
        if (!is_set((double)c->original_max_position_embeddings))
            c->original_max_position_embeddings = c->max_position_embeddings;
        REQUIRE_POSITIVE(original_max_position_embeddings);
        if (kind != TERN_ROPE_LLAMA3 && !is_set(c->factor) && c->max_position_embeddings > 0)
            c->factor =
                (double)c->max_position_embeddings / (double)c->original_max_position_embeddings;
    }
    if (kind == TERN_ROPE_PROPORTIONAL && !is_set(c->factor)) c->factor = 1;
    REQUIRE_POSITIVE(factor);
    if (kind == TERN_ROPE_LLAMA3)
        TERN_REQUIRE(is_positive(c->low_freq_factor) &&
                         is_positive(c->high_freq_factor - c->low_freq_factor),
                     "low_freq_factor and high_freq_factor are %g and %g; expected 0 < low < high",
                     c->low_freq_factor, c->high_freq_factor);
    if (kind == TERN_ROPE_YARN) {
        REQUIRE_POSITIVE(beta_fast);
        REQUIRE_POSITIVE(beta_slow);
    }
    if (kind != TERN_ROPE_LONGROPE) return TERN_OK;
    TERN_REQUIRE(c->short_factor && c->long_factor && c->factor_count == rotated / 2,
                 "expected short_factor and long_factor, with a factor_count of %" PRId64
                 "; it is %" PRId64,
                 rotated / 2, c->factor_count);
    for (int64_t i = 0; i < c->factor_count; i++) {
        REQUIRE_POSITIVE(short_factor[i]);
        REQUIRE_POSITIVE(long_factor[i]);
    }
    return TERN_OK;
}

tern_status tern_rope_frequencies(const tern_rope_frequencies_args *args, float *frequencies,
                                  int64_t *rotated, float *scale) {
    TERN_TRY(tern_enter(__func__, NULL));
    config given = TERN_ROPE_FREQUENCIES_ARGS_INIT, *c = &given;
    TERN_TAKE_ARGS("args", args, given);
    TERN_REQUIRE(frequencies && rotated && scale, "frequencies, rotated or scale is NULL");
    TERN_REQUIRE((unsigned)c->scaling <= TERN_ROPE_PROPORTIONAL,
                 "scaling is %d; expected a tern_rope_scaling", (int)c->scaling);
    REQUIRE_POSITIVE(theta);
    TERN_REQUIRE_MEANT(*c, partial_rotary_factor);
    if (c->scaling == TERN_ROPE_YARN) TERN_REQUIRE_MEANT(*c, truncate);
    TERN_REQUIRE(c->head_dim > 0 && c->head_dim <= 1 << 20,
                 "head_dim is %" PRId64 "; expected 1 to 2^20", c->head_dim);
    TERN_REQUIRE(c->partial_rotary_factor >= 0 && c->partial_rotary_factor <= 1,
                 "partial_rotary_factor is %g; expected 0 to 1", c->partial_rotary_factor);
    int64_t channels = c->scaling == TERN_ROPE_PROPORTIONAL
                           ? c->head_dim
                           : (int64_t)((double)c->head_dim * c->partial_rotary_factor);
    TERN_REQUIRE(channels % 2 == 0, "%" PRId64 " channels would rotate; expected an even number",
                 channels);
    TERN_TRY(complete(c, channels));
    double magnitude = attention_factor(c);
    TERN_REQUIRE(is_positive(magnitude),
                 "the attention factor comes to %g; expected a positive number", magnitude);

    for (int64_t pair = 0; pair < channels / 2; pair++)
        frequencies[pair] = (float)frequency(c, channels, pair);
    *rotated = channels;
    *scale = (float)magnitude;
    return TERN_OK;
}
