/* Plans the map pattern: a formula of kernels/elementwise/formulas.h on the elements of some views.
 */
#ifndef TERN_API_OPS_ELEMENTWISE_MAP_H
#define TERN_API_OPS_ELEMENTWISE_MAP_H

#include "api/core/operands.h"
#include "api/ops/common/layout.h"
#include "kernels/elementwise/map_params.h"

typedef struct {
    int formula, kind; /* `kind` is the activation */
    map_constants constants;
    const tern_tensor *extra; /* see the formula */
    int count;
    unsigned reads, writes;          /* a bit for each view */
    tern_tensor views[MAP_OPERANDS]; /* of one shape */
} tern_map;

/* Checks the operands, and appends them to the map's views with the inputs broadcast. */
tern_status tern_map_operands(const tern_plan *plan, tern_map *map, const tern_operand *operands,
                              int count);

/* It may rearrange the views. */
tern_status tern_add_map(tern_plan *plan, tern_map *map);

/* Float fields of the args struct, any of which may share its view. */
#define TERN_MAP_IN(field) TERN_FIELD(field, TERN_FLOATS, 1)
#define TERN_MAP_OUT(field) TERN_FIELD(field, TERN_FLOAT_OUTPUT, 1)

/* tern_map_operands, then tern_add_map. */
#define TERN_CHECK_AND_MAP(plan, map, ...)                       \
    tern_check_and_map(plan, map, (tern_operand[]){__VA_ARGS__}, \
                       TERN_COUNT(((tern_operand[]){__VA_ARGS__})))
tern_status tern_check_and_map(tern_plan *plan, tern_map *map, const tern_operand *operands,
                               int count);

/* What the two kernels of the pattern share. */
int tern_map_run(const tern_map *map);
void tern_define_map(tern_launch *launch, const tern_map *map, int run, int depth, bool has_tail);

#endif
