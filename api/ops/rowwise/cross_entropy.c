#include "api/core/args.h"
#include "api/ops/rowwise/loss.h"

static tern_status plan_cross_entropy(tern_plan *plan, const void *args) {
    TERN_ARGS(tern_cross_entropy_args, TERN_CROSS_ENTROPY_ARGS_INIT);
    unsigned reduced = tern_loss_shape(a.reduction);
    const tern_operand operands[] = {
        TERN_FIELD(logits, TERN_FLOATS, 1),
        TERN_FIELD(dlogits, TERN_OPTIONAL_FLOAT_OUTPUT, 1),
        TERN_FIELD(probabilities, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(labels, TERN_INDICES | TERN_OPTIONAL, 0),
        TERN_FIELD(class_weights, TERN_OPTIONAL_FLOATS, 0),
        TERN_FIELD(loss, TERN_OPTIONAL_FLOAT_OUTPUT | reduced, 0),
        TERN_FIELD(dloss, TERN_OPTIONAL_FLOATS | reduced, 0),
        TERN_FIELD(valid_count, TERN_INDICES | TERN_OPTIONAL | TERN_OUTPUT | TERN_ONE_ELEMENT, 0)};
    TERN_TRY(tern_check_operands(plan->device, operands, TERN_COUNT(operands)));
    TERN_REQUIRE(!a.labels != !a.probabilities,
                 "labels and probabilities are both %s; expected one", a.labels ? "given" : "NULL");
    TERN_TRY(tern_check_rows(operands, 3, 3));
    TERN_REQUIRE(tern_width_of(a.logits) >= 1, "logits has shape %s; expected at least one class",
                 TERN_SHAPE(a.logits));
    TERN_REQUIRE(a.loss || a.dlogits || a.valid_count,
                 "loss, dlogits and valid_count are all NULL");

    tern_loss loss = {a, *a.logits, tern_width_of(a.logits), .has_gradient = a.dlogits};
    loss.rows.rank--;
    TERN_TRY(tern_begin_loss(plan, &loss));
    TERN_TRY(tern_add_loss_rows(plan, &loss, a.logits, a.dlogits, 0));
    return tern_end_loss(plan, &loss);
}

TERN_OP(cross_entropy)
