/* Reductions over a row: `width` consecutive threads, where `width` is a constant power of two
 * that divides TK_THREADS. The whole group must make the call. Each thread gets its row's result,
 * combined in a fixed order. */
#define TK_SUM 0
#define TK_MAXIMUM 1     /* ignores NaN */
#define TK_SUM_OF_BITS 2 /* of u32, each as tk_float gives it */

/* Declares, at a kernel's outermost level, room to reduce `count` values at once. */
#define TK_REDUCTION_ROOM(name, count) \
    TK_SHARED float name[(count) * ((TK_THREADS + TK_SUBGROUP - 1) / TK_SUBGROUP)]

TK_FUNCTION float tk_combine(int how, float a, float b) {
    return how == TK_SUM       ? a + b
           : how == TK_MAXIMUM ? tk_max(a, b)
                               : tk_float(tk_bits(a) + tk_bits(b));
}

TK_FUNCTION float tk_reduce_lanes(int how, int lanes, float x) {
    TK_EACH (level, 6)
        if (1 << level < lanes) x = tk_combine(how, x, tk_subgroup_xor(x, 1 << level));
    return x;
}

/* Reduces each of `count` values. */
#ifdef TK_HAS_SHUFFLES /* in subgroups whose size is no constant */
TK_FUNCTION void tk_reduce(int how, int width, int count, float *values, TK_LOCAL float *room) {
    if (width == 1) return;
    int lanes = TK_MIN(tk_shuffle_lanes(), width), first = tk_thread() / width * width;
    for (int mask = 1; mask < lanes; mask *= 2)
        TK_EACH (i, count) values[i] = tk_combine(how, values[i], tk_shuffle_xor(values[i], mask));
    TK_EACH (i, count) room[i * TK_THREADS + tk_thread()] = values[i];
    tk_barrier();
    TK_EACH (i, count) {
        TK_LOCAL const float *row = room + i * TK_THREADS + first;
        values[i] = row[0];
        for (int at = lanes; at < width; at += lanes)
            values[i] = tk_combine(how, values[i], row[at]);
    }
    tk_barrier();
}
#else
TK_FUNCTION void tk_reduce(int how, int width, int count, float *values, TK_LOCAL float *room) {
    TK_EACH (i, count) values[i] = tk_reduce_lanes(how, TK_MIN(width, TK_SUBGROUP), values[i]);
    if (width <= TK_SUBGROUP) return;

    /* Subgroups meet in shared memory. Where there are none, runs of 16 threads go first. */
    int parts = width / TK_SUBGROUP, all = TK_THREADS / TK_SUBGROUP,
        mine = tk_thread() / TK_SUBGROUP;
    int step = parts > 32 ? 16 : 1, first = mine / parts * parts;
    if (tk_thread() % TK_SUBGROUP == 0)
        TK_EACH (i, count) room[i * all + mine] = values[i];
    tk_barrier();
    if (step > 1) {
        if (mine % step == 0)
            TK_EACH (i, count)
                TK_EACH (j, 15)
                    room[i * all + mine] =
                        tk_combine(how, room[i * all + mine], room[i * all + mine + j + 1]);
        tk_barrier();
    }
    TK_EACH (i, count) {
        TK_LOCAL const float *row = room + i * all + first;
        if (TK_SUBGROUP > 1) {
            values[i] = tk_reduce_lanes(how, parts, row[tk_thread() % parts]);
        } else {
            values[i] = row[0];
            TK_EACH (j, parts / step - 1)
                values[i] = tk_combine(how, values[i], row[(j + 1) * step]);
        }
    }
    tk_barrier(); /* the room may be used again at once */
}
#endif

TK_FUNCTION float tk_row_sum(float x, int width, TK_LOCAL float *room) {
    tk_reduce(TK_SUM, width, 1, &x, room);
    return x;
}

TK_FUNCTION float tk_row_max(float x, int width, TK_LOCAL float *room) {
    tk_reduce(TK_MAXIMUM, width, 1, &x, room);
    return x;
}
