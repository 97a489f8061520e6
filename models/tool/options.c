#include "models/tool/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char usage[] =
    "usage: tern-lm eval     FOLDER TOKENS [OPTION...]   print the loss and the perplexity\n"
    "       tern-lm generate FOLDER TOKENS [OPTION...]   print each prompt's greedy continuation\n"
    "       tern-lm train    FOLDER TOKENS [OPTION...]   fine-tune with AdamW\n"
    "\n"
    "  FOLDER  a Hugging Face model: GPT-2, Llama, Qwen2, Mistral or Phi-3, in safetensors\n"
    "  TOKENS  token ids: text, JSON Lines, .npy or nanoGPT's .bin; - is standard input\n"
    "\n"
    "  --backend ENTRY      such as cuda or opencl:1; the default is TERN_BACKEND, else the best\n"
    "  --dtype f32|bf16|f16 of weights and activations (f32)\n"
    "  --batch N            sequences at a time (1 in eval, 64 in generate, 4 a rank in train)\n"
    "eval and train\n"
    "  --length N           cut longer sequences into pieces of N tokens\n"
    "  --overwrite          let an output replace a model\n"
    "eval\n"
    "  --logits FILE.npy    write the logits: f32, with a row for each token\n"
    "generate\n"
    "  --max-new-tokens N   (the folder's limit, else 32)\n"
    "  --ignore-eos         go on past the end-of-sequence token\n"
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

static command find_command(const char *name) {
    if (!strcmp(name, "eval")) return EVAL;
    if (!strcmp(name, "generate")) return GENERATE;
    return !strcmp(name, "train") ? TRAIN : NO_COMMAND;
}

command_line parse_options(options *o, int argc, char **argv) {
    *o = (options){.command = find_command(argv[1]),
                   .dtype = TERN_F32,
                   .rate = 5e-5f,
                   .decay = 0.01f,
                   .clip = 1};
    o->batch = o->command == EVAL ? 1 : o->command == TRAIN ? 4 : 64;
    enum { ALL = EVAL | GENERATE | TRAIN, MOST = 1 << 30 };
    const flag flags[] = {
        {"--backend", ALL, .text = &o->backend},
        {"--dtype", ALL, .parse = parse_dtype, .target = &o->dtype},
        {"--batch", ALL, .integer = &o->batch, 1, MOST},
        {"--length", EVAL | TRAIN, .integer = &o->length, 2, MOST},
        {"--overwrite", EVAL | TRAIN, .is_on = &o->overwrites},
        {"--logits", EVAL, .text = &o->logits},
        {"--max-new-tokens", GENERATE, .integer = &o->max_new_tokens, 1, MOST},
        {"--ignore-eos", GENERATE, .is_on = &o->ignores_eos},
        {"--out", TRAIN, .text = &o->out},
        {"--save-every", TRAIN, .integer = &o->save_every, 1, MOST},
        {"--resume", TRAIN, .is_on = &o->resumes},
        {"--steps", TRAIN, .integer = &o->steps, 1, MOST},
        {"--rate", TRAIN, .parse = parse_real, .target = &o->rate},
        {"--warmup", TRAIN, .integer = &o->warmup, 0, MOST},
        {"--decay", TRAIN, .parse = parse_real, .target = &o->decay},
        {"--clip", TRAIN, .parse = parse_real, .target = &o->clip},
        {"--seed", TRAIN, .integer = &o->seed, 0, INT64_MAX},
        {"--no-dropout", TRAIN, .is_on = &o->has_no_dropout},
        {"--gradients", TRAIN, .text = &o->gradients},
        {0},
    };
    command_line line = parse_command_line(argc, argv, flags, (int)o->command);
    if (!o->command) {
        *line.problem = 0;
        refuse_usage(&line, "there is no command '%s'; expected eval, generate or train", argv[1]);
    } else if (line.word_count < 2) {
        refuse_usage(&line, "%s needs a model's folder and a file of tokens", argv[1]);
    } else if (line.word_count > 2) {
        refuse_usage(&line, "'%s' is one argument too many", line.words[2]);
    } else {
        o->folder = line.words[0], o->tokens = line.words[1];
    }
    if (o->save_every && !o->out) refuse_usage(&line, "--save-every needs --out");
    return line;
}
