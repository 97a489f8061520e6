#include "tests/gate/floors.h"

#include "tests/gate/cover.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    int percent;
    const char *entry;
    struct {
        const char *name;
        long value;
    } defines[8];
} floor_rule;

/* The largest products, and attention with no work on the scores. */
#define PLAIN_ATTENTION(head) \
    {"HEAD", head}, {"V_HEAD", head}, {"DROPS", 0}, {"SCALES_FIRST", 0}, { "PAGE", 0 }
static const floor_rule floors[] = {
    {75,
     "gemm",
     {{"TEAM_M", 64},
      {"TEAM_N", 128},
      {"TK_WHOLE_CHUNKS", 1},
      {"TK_FIRST_FP8", 0},
      {"GROUPING", 0}}},
    {57, "attention_forward", {PLAIN_ATTENTION(128), {"TEAM_M", 32}}},
    {45, "attention_forward", {PLAIN_ATTENTION(64), {"COLUMNS", 128}}},
    {50, "attention_backward", {PLAIN_ATTENTION(128), {"DQ_M", 16}}},
    {43, "attention_backward", {PLAIN_ATTENTION(64), {"DQ_M", 16}}},
    {0}};

static bool has_floors(const chip *c) { return !strcmp(c->described->arch, "gfx942"); }

static bool applies(const floor_rule *rule, const variant *v) {
    if (!v->is_tuned || strcmp(v->entry, rule->entry) != 0) return false;
    for (int i = 0; rule->defines[i].name; i++)
        if (defined_as(v, rule->defines[i].name) != rule->defines[i].value) return false;
    return true;
}

int floor_of(const chip *c, const variant *v) {
    const floor_rule *rule = floors;
    while (rule->entry && !applies(rule, v)) rule++;
    return has_floors(c) ? rule->percent : 0;
}

bool are_floors_in_use(const chip *c, const variant *variants) {
    for (const floor_rule *rule = floors; has_floors(c) && rule->entry; rule++) {
        const variant *v = variants;
        while (v && !applies(rule, v)) v = v->next;
        if (!v) return printf("no tuned %s has the tiles of its floor\n", rule->entry), false;
    }
    return true;
}
