#include "models/tool/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char usage[] =
    "usage: tern-lm eval     FOLDER TOKENS [OPTION...]   print the loss and the perplexity\n"
    "       tern-lm generate FOLDER TOKENS [OPTION...]   print each prompt's continuation\n"
    "       tern-lm train    FOLDER TOKENS [OPTION...]   fine-tune with AdamW\n"
    "       tern-lm converse FOLDER        [OPTION...]   answer each line of ids as it comes\n"
    "       tern-lm pack     FOLDER --out DIR [OPTION...]   compile the kernels of generation\n"
    "\n"
    "  FOLDER  a Hugging Face model in safetensors, which may be quantised: GPT-2, Llama, "
    "Mistral,\n"
    "          Mixtral, Phi-3, Qwen2, Qwen 3 and its mixtures, or Gemma 2 or 3\n"
    "  TOKENS  token ids: text, JSON Lines, .npy or nanoGPT's .bin; - is standard input\n"
    "\n"
    "  --backend ENTRY      such as cuda or opencl:1; the default is TERN_BACKEND, else the best\n"
    "  --dtype f32|bf16|f16 of weights and activations (f32; the folder's if it is quantised, and\n"
    "                       in converse on a GPU)\n"
    "  --batch N            sequences at a time (1 in eval, 64 in generate and pack, 4 a rank in\n"
    "                       train)\n"
    "all but train\n"
    "  --quantize int4|int8|fp8   round the layers' weights to that as they load\n"
    "eval and train\n"
    "  --length N           cut longer sequences into pieces of N tokens\n"
    "  --overwrite          let an output replace a model\n"
    "eval\n"
    "  --logits FILE.npy    write the logits: f32, with a row for each token\n"
    "generate, converse and pack\n"
    "  --max-new-tokens N   (the folder's limit, else 32, or in converse the model's positions)\n"
    "  --ignore-eos         go on past the end-of-sequence token\n"
    "  --temperature X      0 is greedy, and auto is what the folder says (0; auto in converse)\n"
    "  --top-k N, --top-p X, --min-p X   with a temperature (the folder's, else 50, 1 and 0)\n"
    "  --seed N             of the draws (0)\n"
    "  --cache-tokens N     the most that the cache may hold (what the device has room for)\n"
    "generate\n"
    "  --timing             say on standard error when the first token came, and how fast the "
    "rest\n"
    "converse\n"
    "  --dry-run            only tell the positions that would fit, which needs no weights\n"
    "pack\n"
    "  --out DIR            where to put them, for TERN_PACK_DIR\n"
    "  --chip NAME          such as h100 or sm_90:114, which needn't be here (this machine's "
    "device)\n"
    "  --length N           the longest sequence (the model's positions)\n"
    "train, which is data-parallel under mpirun\n"
    "  --out FOLDER         save the model, at the end or at Ctrl-C; else nothing is saved\n"
    "  --save-every N       also save it after every N steps\n"
    "  --resume             go on from the run that is saved in --out, or else in FOLDER\n"
    "  --steps N            (enough for one pass over the tokens)\n"
    "  --rate X             the learning rate (5e-5)\n"
    "  --warmup N           steps in which the rate rises linearly to that (0)\n"
    "  --decay X            weight decay, of all but biases and norms (0.01)\n"
    "  --clip X             the largest norm of the gradient, or 0 for any (1)\n"
    "  --seed N             of dropout (0)\n"
    "  --no-dropout         ignore the model's dropout rates\n"
    "  --gradients FOLDER   save the first step's gradients, unclipped, under the weights' names\n";

static void parse_dtype(command_line *line, const flag *f, char *value) {
    tern_dtype *dtype = f->target;
    for (*dtype = TERN_F32; *dtype <= TERN_BF16; ++*dtype)
        if (!strcmp(value, tern_dtype_name(*dtype))) return;
    refuse_usage(line, "%s is '%s'; expected f32, bf16 or f16", f->name, value);
}

static void parse_real(command_line *line, const flag *f, char *value) {
    char *rest;
    float *real = f->target;
    *real = strtof(value, &rest);
    if (*rest || !isfinite(*real) || *real < 0)
        refuse_usage(line, "%s is '%s'; expected a number that isn't negative", f->name, value);
}

static void parse_share(command_line *line, const flag *f, char *value) {
    parse_real(line, f, value);
    if (*(float *)f->target > 1) refuse_usage(line, "%s is '%s'; expected 0 to 1", f->name, value);
}

static void parse_temperature(command_line *line, const flag *f, char *value) {
    if (!strcmp(value, "auto"))
        *(float *)f->target = FOLDERS_SETTING;
    else
        parse_real(line, f, value);
}

static void parse_weight_kind(command_line *line, const flag *f, char *value) {
    static const char *const names[] = {
        [TERN_INT4_WEIGHT] = "int4", [TERN_INT8_WEIGHT] = "int8", [TERN_FP8_WEIGHT] = "fp8"};
    tern_weight_kind *kind = f->target;
    for (*kind = TERN_INT4_WEIGHT; *kind < LM_COUNT(names); ++*kind)
        if (!strcmp(value, names[*kind])) return;
    refuse_usage(line, "%s is '%s'; expected int4, int8 or fp8", f->name, value);
}

static command find_command(const char *name) {
    static const char *const names[] = {"eval", "generate", "train", "converse", "pack"};
    for (int i = 0; i < LM_COUNT(names); i++)
        if (!strcmp(name, names[i])) return (command)(1 << i);
    return NO_COMMAND;
}

static void take_words(command_line *line, options *o, const char *name) {
    int needed = o->command & (CONVERSE | PACK) ? 1 : 2;
    if (line->word_count < needed)
        refuse_usage(line, "%s needs a model's folder%s", name,
                     needed > 1 ? " and a file of tokens" : "");
    else if (line->word_count > needed)
        refuse_usage(line, "'%s' is one argument too many", line->words[needed]);
    else
        o->folder = line->words[0], o->tokens = needed > 1 ? line->words[1] : NULL;
}

command_line parse_options(options *o, int argc, char **argv) {
    *o = (options){.command = find_command(argv[1]),
                   .top_k = FOLDERS_SETTING,
                   .top_p = FOLDERS_SETTING,
                   .min_p = FOLDERS_SETTING,
                   .rate = 5e-5f,
                   .decay = 0.01f,
                   .clip = 1};
    o->batch = o->command & (EVAL | CONVERSE) ? 1 : o->command == TRAIN ? 4 : 64;
    if (o->command == TRAIN) o->dtype = TERN_F32;
    if (o->command == CONVERSE) o->temperature = FOLDERS_SETTING;
    enum { DECODE = GENERATE | CONVERSE | PACK, ALL = EVAL | TRAIN | DECODE, MOST = 1 << 30 };
    const flag flags[] = {
        {"--backend", ALL, .text = &o->backend},
        {"--dtype", ALL, .parse = parse_dtype, .target = &o->dtype},
        {"--quantize", ALL & ~TRAIN, .parse = parse_weight_kind, .target = &o->quantize},
        {"--batch", ALL & ~CONVERSE, .integer = &o->batch, 1, MOST},
        {"--length", EVAL | TRAIN | PACK, .integer = &o->length, 2, MOST},
        {"--overwrite", EVAL | TRAIN, .is_on = &o->overwrites},
        {"--logits", EVAL, .text = &o->logits},
        {"--max-new-tokens", DECODE, .integer = &o->max_new_tokens, 1, MOST},
        {"--ignore-eos", DECODE, .is_on = &o->ignores_eos},
        {"--temperature", DECODE, .parse = parse_temperature, .target = &o->temperature},
        {"--top-k", DECODE, .integer = &o->top_k, 0, MOST},
        {"--top-p", DECODE, .parse = parse_share, .target = &o->top_p},
        {"--min-p", DECODE, .parse = parse_share, .target = &o->min_p},
        {"--cache-tokens", DECODE, .integer = &o->cache_tokens, 1, MOST},
        {"--timing", GENERATE, .is_on = &o->shows_timing},
        {"--dry-run", CONVERSE, .is_on = &o->is_dry_run},
        {"--chip", PACK, .text = &o->chip},
        {"--out", TRAIN | PACK, .text = &o->out},
        {"--save-every", TRAIN, .integer = &o->save_every, 1, MOST},
        {"--resume", TRAIN, .is_on = &o->resumes},
        {"--steps", TRAIN, .integer = &o->steps, 1, MOST},
        {"--rate", TRAIN, .parse = parse_real, .target = &o->rate},
        {"--warmup", TRAIN, .integer = &o->warmup, 0, MOST},
        {"--decay", TRAIN, .parse = parse_real, .target = &o->decay},
        {"--clip", TRAIN, .parse = parse_real, .target = &o->clip},
        {"--seed", TRAIN | DECODE, .integer = &o->seed, 0, INT64_MAX},
        {"--no-dropout", TRAIN, .is_on = &o->has_no_dropout},
        {"--gradients", TRAIN, .text = &o->gradients},
        {0},
    };
    command_line line = parse_command_line(argc, argv, flags, (int)o->command);
    if (!o->command) {
        *line.problem = 0;
        refuse_usage(&line,
                     "there is no command '%s'; expected eval, generate, train, converse or pack",
                     argv[1]);
    } else {
        take_words(&line, o, argv[1]);
    }
    bool filters = o->top_k >= 0 || o->top_p >= 0 || o->min_p >= 0;
    if (filters && !o->temperature)
        refuse_usage(&line, "--top-k, --top-p and --min-p need a --temperature over 0");
    if (o->command == PACK && !o->out) refuse_usage(&line, "pack needs --out");
    if (o->save_every && !o->out) refuse_usage(&line, "--save-every needs --out");
    return line;
}
