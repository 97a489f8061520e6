/* User kernels, and through them each primitive of the language layer. */
#include "tests/suite/suite.h"

static void launch(test_context *t, const char *source, int threads, int groups,
                   const tern_tensor *in, const tern_tensor *out) {
    tern_kernel *kernel = kernel_of(source, threads, 0);
    OK(tern_kernel_launch(t->stream, kernel, groups,
                          (tern_argument[]){BUFFER_OF(in), BUFFER_OF(out)}, 2));
    tern_kernel_destroy(kernel);
}

TEST(user_kernel_gets_ids_values_and_a_shared_pool) {
    tern_kernel *kernel = kernel_of(
        "TK_KERNEL test(i32 base, TK_GLOBAL i32 *out, i64 step, TK_GLOBAL i32 *absent) {\n"
        "    TK_SHARED_POOL(pool);\n"
        "    TK_LOCAL i32 *last = (TK_LOCAL i32 *)(pool + TK_SHARED_BYTES) - TK_THREADS;\n"
        "    last[tk_thread()] = base + step * tk_global_thread() + tk_groups();\n"
        "    tk_barrier();\n"
        "    out[tk_global_thread()] = absent ? 0 : last[TK_THREADS - 1 - tk_thread()];\n"
        "}",
        4, device_info.shared_bytes);
    tern_tensor *out = plain(t, TERN_I32, 8, NULL);
    int32_t base = 100;
    int64_t step = 10;
    tern_argument arguments[] = {VALUE_OF(base), BUFFER_OF(out), VALUE_OF(step), {0}};
    OK(tern_kernel_launch(t->stream, kernel, 0, arguments, 4));
    expect_constant(t, out, -1, 0);
    OK(tern_kernel_launch(t->stream, kernel, 2, arguments, 4));
    expect_values(t, out, VALUES(132, 122, 112, 102, 172, 162, 152, 142), 0);
    REFUSED(tern_kernel_launch(t->stream, kernel, (int64_t)1 << 31, arguments, 4),
            "fewer than 2^31");
    REFUSED(tern_kernel_launch(t->stream, kernel, 1, arguments, 3), "the kernel takes 4");
    arguments[2] = VALUE_OF(base);
    REFUSED(tern_kernel_launch(t->stream, kernel, 1, arguments, 4), "argument 2 has 4 bytes");
    arguments[2] = arguments[0] = VALUE_OF(step);
    REFUSED(tern_kernel_launch(t->stream, kernel, 1, arguments, 4), "argument 0 has 8 bytes");
    arguments[0].value_size = 2000;
    REFUSED(tern_kernel_launch(t->stream, kernel, 1, arguments, 4), "more than 1024 bytes");
    tern_kernel_destroy(kernel);
}

TEST(user_kernel_errors_name_the_users_file_and_line) {
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = "#include \"common/indexing.h\"\nTK_KERNEL test() {\n    nonsense = 1;\n}",
    options.entry = "test", options.file = "mine.tk";
    tern_kernel *kernel;
    FAILS(tern_kernel_create(device, &options, &kernel), TERN_ERROR_COMPILE, "nonsense");
    if (!strstr(tern_last_error(), "mine.tk:3") && !strstr(tern_last_error(), "mine.tk(3)"))
        FAIL("%s", tern_last_error());
    options.source = "TK_KERNEL other() {}";
    FAILS(tern_kernel_create(device, &options, &kernel), TERN_ERROR_COMPILE, "test");
    options.threads = device_info.max_threads + 1;
    REFUSED(tern_kernel_create(device, &options, &kernel), "threads is");
    options.threads = 1, options.shared_bytes = device_info.shared_bytes + 1;
    REFUSED(tern_kernel_create(device, &options, &kernel), "shared_bytes is");
}

static const char *converter(char *source, size_t size, tern_dtype from, tern_dtype to) {
    snprintf(source, size,
             "TK_KERNEL test(TK_GLOBAL const void *in, TK_GLOBAL void *out) {\n"
             "    i64 at = 16 * tk_global_thread();\n"
             "    float x[8];\n"
             "    TK_EACH(i, 5) {\n"
             "        int count = TK_MAX(8 >> i, 1);\n"
             "        tk_load(%d, count, in, at, x);\n"
             "        tk_store(%d, count, out, at, x);\n"
             "        at += count;\n"
             "    }\n"
             "}",
             (int)from, (int)to);
    return source;
}

TEST(conversions_are_exact_up_and_round_to_even_down) {
    int count = t->is_tiny ? 1024 : 65536;
    for (tern_dtype half = TERN_F16; half <= TERN_BF16; half++) {
        char source[1024];
        double *all = temporary(t, count), *between = temporary(t, count),
               *rounded = temporary(t, count);
        for (int i = 0; i < count; i++) {
            all[i] = ref_decode(half, &(uint16_t){(uint16_t)(i * (65536 / count))});
            between[i] = (float)(all[i] + ref_step(half, all[i]) *
                                              (double)ONE_OF(t, 127, 128, 128, 129) / 256);
            rounded[i] = ref_round(half, between[i]);
        }
        tern_tensor *wide = plain(t, TERN_F32, count, NULL), *narrow = plain(t, half, count, NULL);
        launch(t, converter(source, sizeof source, half, TERN_F32), 64, count / 1024,
               plain(t, half, count, all), wide);
        expect_values(t, wide, all, 0);
        launch(t, converter(source, sizeof source, TERN_F32, half), 64, count / 1024,
               plain(t, TERN_F32, count, between), narrow);
        expect_values(t, narrow, rounded, 0);
    }
}

TEST(rows_of_every_width_reduce) {
    enum { THREADS = 256, WIDTHS = 9 };
    static const char source[] =
        "TK_KERNEL test(TK_GLOBAL const float *in, TK_GLOBAL float *out) {\n"
        "    TK_REDUCTION_ROOM(room, 1);\n"
        "    float x = in[tk_thread()];\n"
        "    TK_EACH(i, 9) out[i * TK_THREADS + tk_thread()] =\n"
        "        i % 3 == 1 ? tk_row_max(x, 1 << i, room) : tk_row_sum(x, 1 << i, room);\n"
        "}";
    double x[THREADS], *expected = temporary(t, (int64_t)WIDTHS * THREADS);
    for (int i = 0; i < THREADS; i++) x[i] = (double)pick(t, -1000, 100);
    for (int i = 0; i < WIDTHS * THREADS; i++) {
        int width = 1 << i / THREADS, first = i % THREADS / width * width;
        expected[i] = x[first];
        for (int j = first + 1; j < first + width; j++)
            expected[i] = i / THREADS % 3 == 1 ? fmax(expected[i], x[j]) : expected[i] + x[j];
    }
    tern_tensor *out = plain(t, TERN_F32, (int64_t)WIDTHS * THREADS, NULL);
    launch(t, source, THREADS, 1, plain(t, TERN_F32, THREADS, x), out);
    expect_values(t, out, expected, 0);
}

TEST(sincos_is_accurate_over_its_range) {
    static const char source[] =
        "TK_KERNEL test(TK_GLOBAL const float *in, TK_GLOBAL float *out) {\n"
        "    float y[2];\n"
        "    tk_sincos(in[tk_global_thread()], &y[0], &y[1]);\n"
        "    tk_store(TK_F32, 2, out, 2 * tk_global_thread(), y);\n"
        "}";
    enum { ANGLES = 1024 };
    for (int bits = 24; bits <= 31; bits += 7) {
        double angles[ANGLES] = {INFINITY, NAN}, expected[2 * ANGLES];
        for (size_t i = 0; i < ANGLES; i++) {
            if (i > 2)
                angles[i] =
                    (float)ldexp((double)pick(t, -(1 << 24), 1 << 24), (int)pick(t, -4, bits) - 24);
            expected[2 * i] = sin(angles[i]), expected[2 * i + 1] = cos(angles[i]);
        }
        tern_tensor *out = plain(t, TERN_F32, (int64_t)2 * ANGLES, NULL);
        launch(t, source, 64, ANGLES / 64, plain(t, TERN_F32, ANGLES, angles), out);
        expect_values(t, out, expected, bits == 24 ? 2e-7 : 2e-5);
    }
}

TEST(math_functions_give_their_values) {
    static const char source[] =
        "TK_KERNEL test(TK_GLOBAL const float *in, TK_GLOBAL float *out) {\n"
        "    float a = in[0], b = in[1];\n"
        "    float y[] = {tk_fma(a, b, 1), tk_max(a, TK_NAN), tk_min(a, b), tk_abs(b), "
        "tk_round(b),\n"
        "        tk_sqrt(a), tk_exp2(b), tk_log2(a), tk_fast_exp2(b), tk_fast_reciprocal(b), "
        "-TK_INFINITY};\n"
        "    TK_EACH(i, 11) out[i] = y[i];\n"
        "}";
    tern_tensor *out = plain(t, TERN_F32, 11, NULL);
    launch(t, source, 1, 1, plain(t, TERN_F32, 2, VALUES(3, -2.5)), out);
    expect_values(
        t, out,
        VALUES(-6.5, 3, -2.5, 2.5, -2, sqrt(3), exp2(-2.5), log2(3), exp2(-2.5), -0.4, -INFINITY),
        4e-7);
}

TEST(exp_log_tanh_and_rsqrt_are_accurate_over_their_ranges) {
    static const char source[] =
        "TK_KERNEL test(TK_GLOBAL const float *in, TK_GLOBAL float *out) {\n"
        "    float x = in[tk_global_thread()], y[] = {tk_exp(x), tk_log(x), tk_tanh(x), "
        "tk_rsqrt(x)};\n"
        "    tk_store(TK_F32, 4, out, 4 * tk_global_thread(), y);\n"
        "}";
    enum { POINTS = 2048, EDGES = 9 };
    double x[POINTS] = {INFINITY, -INFINITY, NAN, 0, 1, 88.5, -87, 0.5, 0x1.000002p0};
    for (int i = EDGES; i < POINTS; i++)
        x[i] = (float)ldexp((double)pick(t, -(1 << 24), 1 << 24),
                            (int)pick(t, i % 4 ? -2 : -40, 8) - 24);
    tern_tensor *out = plain(t, TERN_F32, (int64_t)4 * POINTS, NULL);
    launch(t, source, 64, POINTS / 64, plain(t, TERN_F32, POINTS, x), out);
    const double *got = values_of(t, out);
    for (int i = 0; i < 4 * POINTS; i++) {
        double at = x[i / 4], all[] = {exp(at), log(at), tanh(at), 1 / sqrt(at)}, y = all[i % 4];
        bool is_right = isnan(y)          ? isnan(got[i])
                        : isinf((float)y) ? got[i] == (float)y
                                          : fabs(got[i] - y) <= 5e-7 * fabs(y) + 0x1p-126;
        if (!is_right) FAIL("function %d of %a is %a; expected %a", i % 4, at, got[i], y);
    }
}

TEST(atomics_count_every_thread) {
    static const char source[] =
        "TK_KERNEL test(TK_GLOBAL i32 *whole, TK_GLOBAL float *total) {\n"
        "    i32 me = (i32)tk_global_thread();\n"
        "    tk_fetch_add(whole + 1, tk_fetch_add(whole, 1));\n"
        "    tk_fetch_min(whole + 2, 5 - me);\n"
        "    tk_fetch_max(whole + 3, me - 5);\n"
        "    tk_fetch_add(whole + 5, !tk_compare_and_swap((TK_GLOBAL u32 *)whole + 4, 0, 7));\n"
        "    tk_atomic_add(total, me * 0.5f);\n"
        "}";
    tern_tensor *whole = plain(t, TERN_I32, 6, VALUES(0, 0, 0, -9, 0, 0)),
                *total = plain(t, TERN_F32, 1, VALUES(1));
    launch(t, source, 64, 4, whole, total);
    expect_values(t, whole, VALUES(256, 32640, -250, 250, 7, 1), 0);
    expect_values(t, total, VALUES(16321), 0);
}

TEST(bytes_load_as_floats_and_store_rounded_and_saturated) {
    static const char source[] =
        "TK_KERNEL test(TK_GLOBAL const void *in, TK_GLOBAL float *out) {\n"
        "    float x[8];\n"
        "    tk_load(TK_F32, 8, in, 0, x);\n"
        "    TK_EACH(i, 2) {\n"
        "        float y[8];\n"
        "        tk_store(TK_I8 + i, 8, out, 0, x);\n"
        "        tk_load(TK_I8 + i, 8, out, 0, y);\n"
        "        tk_store(TK_F32, 8, out, 8 - 8 * i, y);\n"
        "    }\n"
        "}";
    tern_tensor *out = plain(t, TERN_F32, 16, NULL);
    launch(t, source, 1, 1,
           plain(t, TERN_F32, 8, VALUES(0.5, 1.5, -2.6, 127.5, 300, -INFINITY, NAN, 200)), out);
    expect_values(t, out, VALUES(0, 2, 0, 128, 255, 0, 0, 200, 0, 2, -3, 127, 127, -128, 0, 127),
                  0);
}

TEST(user_kernel_takes_tensors_of_any_dtype_and_layout) {
    tern_kernel *kernel =
        kernel_of("TK_KERNEL test(TK_TENSOR_PARAMETER(x), TK_TENSOR_PARAMETER(out)) {\n"
                  "    tk_tensor x = TK_TENSOR(x), out = TK_TENSOR(out);\n"
                  "    i64 n = tk_global_thread();\n"
                  "    if (n >= tk_count(out)) return;\n"
                  "    tk_set(out, tk_index(out, n / 12, n / 4 % 3, n % 4, 9), tk_get(x, tk_nth(x, "
                  "n)) + 0.75f);\n"
                  "}",
                  32, 0);
    t->layout = WILD;
    for (tern_dtype dtype = TERN_F32; dtype <= LAST_DTYPE; dtype++) {
        double values[24], sums[24], rounded[24];
        for (int i = 0; i < 24; i++) {
            values[i] = dtype == TERN_BOOL ? i % 2 : dtype == TERN_U8 ? 10 * i : i - 5;
            values[i] = ref_round(dtype, values[i]), sums[i] = values[i] + 0.75;
            rounded[i] = ref_is_float(dtype)  ? ref_round(dtype, sums[i])
                         : dtype == TERN_BOOL ? 1
                                              : values[i] + 1;
        }
        const tern_tensor *x = filled(t, dtype, SHAPE(2, 1, 2, 3, 2), values),
                          *outs[] = {blank(t, TERN_F32, SHAPE(2, 3, 4)),
                                     blank(t, dtype, SHAPE(2, 3, 4))};
        for (int i = 0; i < 2; i++) {
            OK(tern_kernel_launch(t->stream, kernel, 1,
                                  (tern_argument[]){{.tensor = x}, {.tensor = outs[i]}}, 2));
            expect_values(t, outs[i], i ? rounded : sums, 0);
        }
    }
    tern_kernel_destroy(kernel);
}

TEST(user_kernel_with_a_vendors_name_compiles_nowhere) {
    static const char *const lines[][2] = {
        {"*x = exp(*x);", "exp"},
        {"*x = native_sin (*x);", "native_sin"},
        {"*x = fmaxf(*x, 0);", "fmaxf"},
        {"*x = get_global_id(0);", "get_global_id"},
        {"*x = threadIdx.x;", "threadIdx"},
        {"__syncthreads();", "__syncthreads"},
        {"float4 v;", "float4"},
    };
    for (int i = 0; i < COUNT(lines); i++) {
        char source[256], words[64];
        snprintf(source, sizeof source, "TK_KERNEL test(TK_GLOBAL float *x) { %s }", lines[i][0]);
        snprintf(words, sizeof words, "%s_is_not_in_the_dialect", lines[i][1]);
        tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
        options.source = source, options.entry = "test";
        tern_kernel *kernel;
        FAILS(tern_kernel_create(device, &options, &kernel), TERN_ERROR_COMPILE, words);
    }
}

TEST(user_kernel_may_define_a_vendors_name_itself) {
    static const char source[] =
        "#ifndef max\n#define max(a, b) ((a) > (b) ? (a) : (b))\n#endif\n"
        "typedef struct { float x, y; } float2;\n"
        "TK_FUNCTION float dot(float2 a, float2 b) { return a.x * b.x + a.y * b.y; }\n"
        "TK_KERNEL test(TK_GLOBAL const float2 *in, TK_GLOBAL float *out) {\n"
        "    float step = 2;\n"
        "    *out = max(dot(in[0], in[1]), step);\n"
        "}";
    tern_tensor *out = plain(t, TERN_F32, 1, NULL);
    launch(t, source, 1, 1, plain(t, TERN_F32, 4, VALUES(1, 2, 3, 4)), out);
    expect_values(t, out, VALUES(11), 0);
}
