/* For families that work on matrices, whose parameters include "rows", "width" and "dtype". */
#ifndef BENCH_MATRIX_H
#define BENCH_MATRIX_H

#include "bench/harness/fixture.h"

/* clang-format off */
#define MATRIX_DEFAULTS {"rows", 16384, 128}, {"width", 4096, 256}, {"dtype", TERN_BF16, TERN_BF16}
/* clang-format on */

/* [rows, width], [width] and [], in the workload's dtype. */
const tern_tensor *matrix(fixture *fx, tensor_maker *make);
const tern_tensor *one_row(fixture *fx, tensor_maker *make);
const tern_tensor *scalar(fixture *fx, tensor_maker *make);

window row_window(fixture *fx, int which);
window column_window(fixture *fx, int which);

/* Given the addresses of tensor arguments, narrows axis 0 of each that isn't NULL to the window. */
#define NARROW(fx, window, ...) narrow(fx, window, (const tern_tensor **[]){__VA_ARGS__, NULL})
void narrow(fixture *fx, window kept, const tern_tensor **const *arguments);

/* A whole matrix is too much for the reference to reduce. So the op also runs row by row, windows
 * of that are checked, and the scalar `total` must be `scale` times the rows' sum in f64. */
void expect_total(fixture *fx, const tern_tensor *total, const tern_tensor *by_row, float scale);

#endif
