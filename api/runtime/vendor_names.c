#include "api/runtime/vendor_names.h"

#include <string.h>

/* A last * stands for any end, and a last # for a vector's width. */
static const char functions[] =
    /* math, each also with an f at its end */
    "acos* asin* atan* cbrt ceil copysign cos cosh cospi erf erfc erfinv exp exp2 exp10 expm1 fabs "
    "fdim floor fma fmax fmin fmod fract frexp hypot ilogb ldexp lgamma log log2 log10 log1p logb "
    "lrint lround llrint llround mad maxmag minmag modf nan nearbyint nextafter normcdf pow pown "
    "powr remainder remquo rint rootn round rsqrt scalbn sin sincos sinh sinpi sqrt tan tanh tanpi "
    "tgamma trunc native_* half_* "
    /* integers, vectors and tests */
    "abs labs llabs abs_diff add_sat sub_sat hadd rhadd clamp clz ctz mad_hi mad_sat mad24 mul24 "
    "mul_hi max min popcount rotate upsample degrees radians mix sign smoothstep step cross dot "
    "distance length normalize fast_distance fast_length fast_normalize all any bitselect select "
    "shuffle shuffle2 signbit isequal isnotequal isgreater* isless* isfinite isinf isnan isnormal "
    "isordered isunordered convert_* as_* vload* vstore* make_float# make_int# make_uint# "
    /* threads and memory */
    "get_work_dim get_global_* get_local_* get_group_id get_num_* get_sub_group_* barrier "
    "mem_fence read_mem_fence write_mem_fence prefetch async_work_group_* wait_group_events "
    "sub_group_* work_group_* atom_* atomic* printf memcpy memset __* ";

static const char others[] =
    "uchar ushort uint ulong half size_t char# uchar# short# ushort# int# uint# long# ulong# "
    "float# half# __global __local __constant __private __kernel __global__ __device__ __shared__ "
    "__constant__ threadIdx blockIdx blockDim gridDim warpSize INFINITY NAN MAXFLOAT FLT_MAX "
    "FLT_MIN FLT_EPSILON INT_MAX INT_MIN UINT_MAX M_PI M_PI_F M_E_F M_LN2_F M_LOG2E_F CLK_* ";

/* What every compiler has, though it looks like the above. */
static const char common[] = "__attribute__ __typeof__ __builtin_expect __VA_ARGS__ ";

static bool is_listed(const char *list, const char *word, size_t length) {
    for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
        size_t stem = (size_t)(end - list) - (end[-1] == '*' || end[-1] == '#');
        if (length < stem || memcmp(word, list, stem) != 0) continue;
        size_t rest = length - stem;
        if (end[-1] == '#' ? rest && strspn(word + stem, "123468") == rest
                           : end[-1] == '*' || !rest)
            return true;
    }
    return false;
}

bool tern_is_vendor_name(const char *word, size_t length, bool may_be_function) {
    if (is_listed(others, word, length)) return true;
    return may_be_function && !is_listed(common, word, length) &&
           (is_listed(functions, word, length) ||
            (word[length - 1] == 'f' && is_listed(functions, word, length - 1)));
}
