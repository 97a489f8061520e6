#include "models/tool/options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "models/files/io.h"

const char usage[] =
    "usage: tern-lm eval     FOLDER TOKENS [OPTION...]   print the loss and the perplexity\n"
    "       tern-lm generate FOLDER TOKENS [OPTION...]   print each prompt's greedy continuation\n"
    "       tern-lm train    FOLDER TOKENS [OPTION...]   fine-tune with AdamW\n"
    "\n"
    "  FOLDER  a Hugging Face model: GPT-2, Llama, Qwen2, Mistral or Phi-3, in safetensors\n"
    "  TOKENS  token ids: text with a sequence on each line, or .npy; - is standard input\n"
    "\n"
    "  --backend ENTRY      such as cuda or opencl:1; the default is TERN_BACKEND, else the best\n"
    "  --dtype f32|bf16|f16 of weights and activations (f32)\n"
    "  --batch N            sequences at a time (1 in eval, 64 in generate, 4 a rank in train)\n"
    "eval and train\n"
    "  --length N           cut longer sequences into pieces of N tokens\n"
    "eval\n"
    "  --logits FILE.npy    write the logits: f32, with a row for each token\n"
    "generate\n"
    "  --max-new-tokens N   (32)\n"
    "  --ignore-eos         go on past the end-of-sequence token\n"
    "train, which is data-parallel under mpirun\n"
    "  --out FOLDER         save the model; without this, nothing is saved\n"
    "  --steps N            (enough for one pass over the tokens)\n"
    "  --rate X             the learning rate (5e-5)\n"
    "  --warmup N           steps in which the rate rises linearly to that (0)\n"
    "  --decay X            weight decay, of all but biases and norms (0.01)\n"
    "  --clip X             the largest norm of the gradient, or 0 for any (1)\n"
    "  --seed N             of dropout (0)\n"
    "  --no-dropout         ignore the model's dropout rates\n"
    "  --gradients FOLDER   save the first step's gradients, unclipped, under the weights' names\n";

/* A flag has one of the pointers. */
typedef struct flag {
    const char *name;
    int commands;
    const char **text;
    bool *is_on;
    tern_dtype *dtype;
    float *real;
    int64_t *integer;
    int64_t least, most;
} flag;

static flag find_flag(options *o, const char *name) {
    enum { ALL = EVAL | GENERATE | TRAIN, MOST = 1 << 30 };
    const flag flags[] = {
        {"--backend", ALL, .text = &o->backend},
        {"--dtype", ALL, .dtype = &o->dtype},
        {"--batch", ALL, .integer = &o->batch, 1, MOST},
        {"--length", EVAL | TRAIN, .integer = &o->length, 2, MOST},
        {"--logits", EVAL, .text = &o->logits},
        {"--max-new-tokens", GENERATE, .integer = &o->max_new_tokens, 1, MOST},
        {"--ignore-eos", GENERATE, .is_on = &o->ignores_eos},
        {"--out", TRAIN, .text = &o->out},
        {"--steps", TRAIN, .integer = &o->steps, 1, MOST},
        {"--rate", TRAIN, .real = &o->rate},
        {"--warmup", TRAIN, .integer = &o->warmup, 0, MOST},
        {"--decay", TRAIN, .real = &o->decay},
        {"--clip", TRAIN, .real = &o->clip},
        {"--seed", TRAIN, .integer = &o->seed, 0, INT64_MAX},
        {"--no-dropout", TRAIN, .is_on = &o->has_no_dropout},
        {"--gradients", TRAIN, .text = &o->gradients},
    };
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        if (!strcmp(flags[i].name, name)) return flags[i];
    return (flag){0};
}

static void parse_dtype(lm_work *work, flag f, const char *value) {
    for (*f.dtype = TERN_F32; *f.dtype <= TERN_BF16; ++*f.dtype)
        if (!strcmp(value, tern_dtype_name(*f.dtype))) return;
    LM_REFUSE(work, "%s is '%s'; expected f32, bf16 or f16", f.name, value);
}

static void parse_real(lm_work *work, flag f, const char *value) {
    char *rest;
    *f.real = strtof(value, &rest);
    if (*rest || !isfinite(*f.real) || *f.real < 0)
        LM_REFUSE(work, "%s is '%s'; expected a number that isn't negative", f.name, value);
}

static void parse_integer(lm_work *work, flag f, const char *value) {
    char *rest;
    errno = 0;
    *f.integer = strtoll(value, &rest, 10);
    if (errno || *rest || *f.integer < f.least || *f.integer > f.most)
        LM_REFUSE(work, "%s is '%s'; expected an integer from %" PRId64 " to %" PRId64, f.name,
                  value, f.least, f.most);
}

static void apply(lm_work *work, flag f, const char *value) {
    if (f.is_on) {
        if (value) LM_REFUSE(work, "%s takes no value", f.name);
        *f.is_on = true;
    } else if (!value || !*value || !strncmp(value, "--", 2)) {
        LM_REFUSE(work, "%s needs a value", f.name);
    } else {
        if (f.text) *f.text = value;
        if (f.dtype) parse_dtype(work, f, value);
        if (f.real) parse_real(work, f, value);
        if (f.integer) parse_integer(work, f, value);
    }
}

static command parse_command(lm_work *work, const char *name) {
    if (!strcmp(name, "generate")) return GENERATE;
    if (!strcmp(name, "train")) return TRAIN;
    if (strcmp(name, "eval") != 0)
        LM_REFUSE(work, "there is no command '%s'; expected eval, generate or train", name);
    return EVAL;
}

options parse_options(lm_work *work, int argc, char **argv) {
    options o = {.command = parse_command(work, argv[1]),
                 .dtype = TERN_F32,
                 .max_new_tokens = 32,
                 .rate = 5e-5f,
                 .decay = 0.01f,
                 .clip = 1};
    o.batch = o.command == EVAL ? 1 : o.command == TRAIN ? 4 : 64;
    for (int i = 2; i < argc && !work->status; i++) {
        char *value = argv[i];
        if (value[0] != '-' || !value[1]) {
            if (o.tokens) LM_REFUSE(work, "'%s' is one argument too many", value);
            *(o.folder ? &o.tokens : &o.folder) = value;
            continue;
        }
        const char *name = strsep(&value, "=");
        flag f = find_flag(&o, name);
        if (f.commands & o.command)
            apply(work, f, value || f.is_on ? value : argv[++i]);
        else
            LM_REFUSE(work, "%s doesn't take '%s'; see tern-lm --help", argv[1], name);
    }
    if (!o.tokens && !work->status)
        LM_REFUSE(work, "%s needs a model's folder and a file of tokens", argv[1]);
    return o;
}
