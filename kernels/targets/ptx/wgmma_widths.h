/* wgmma names each register of its sums, so each width has a list. They start at operand 7. */
#define TK_EIGHT(c) "+f"(top[c]), "+f"(top[c + 1]), "+f"(bottom[c]), "+f"(bottom[c + 1])
#define TK_SIXTEEN(c) TK_EIGHT(c), TK_EIGHT(c + 2)

/* clang-format off */
#define TK_WIDTHS(X, how) \
    X(16, how) X(32, how) X(48, how) X(64, how) X(80, how) X(96, how) X(112, how) X(128, how) \
    X(144, how) X(160, how) X(176, how) X(192, how) X(208, how) X(224, how) X(240, how) X(256, how)

#define TK_REGISTERS_16 "%7, %8, %9, %10, %11, %12, %13, %14"
#define TK_REGISTERS_32 TK_REGISTERS_16 ", %15, %16, %17, %18, %19, %20, %21, %22"
#define TK_REGISTERS_48 TK_REGISTERS_32 ", %23, %24, %25, %26, %27, %28, %29, %30"
#define TK_REGISTERS_64 TK_REGISTERS_48 ", %31, %32, %33, %34, %35, %36, %37, %38"
#define TK_REGISTERS_80 TK_REGISTERS_64 ", %39, %40, %41, %42, %43, %44, %45, %46"
#define TK_REGISTERS_96 TK_REGISTERS_80 ", %47, %48, %49, %50, %51, %52, %53, %54"
#define TK_REGISTERS_112 TK_REGISTERS_96 ", %55, %56, %57, %58, %59, %60, %61, %62"
#define TK_REGISTERS_128 TK_REGISTERS_112 ", %63, %64, %65, %66, %67, %68, %69, %70"
#define TK_REGISTERS_144 TK_REGISTERS_128 ", %71, %72, %73, %74, %75, %76, %77, %78"
#define TK_REGISTERS_160 TK_REGISTERS_144 ", %79, %80, %81, %82, %83, %84, %85, %86"
#define TK_REGISTERS_176 TK_REGISTERS_160 ", %87, %88, %89, %90, %91, %92, %93, %94"
#define TK_REGISTERS_192 TK_REGISTERS_176 ", %95, %96, %97, %98, %99, %100, %101, %102"
#define TK_REGISTERS_208 TK_REGISTERS_192 ", %103, %104, %105, %106, %107, %108, %109, %110"
#define TK_REGISTERS_224 TK_REGISTERS_208 ", %111, %112, %113, %114, %115, %116, %117, %118"
#define TK_REGISTERS_240 TK_REGISTERS_224 ", %119, %120, %121, %122, %123, %124, %125, %126"
#define TK_REGISTERS_256 TK_REGISTERS_240 ", %127, %128, %129, %130, %131, %132, %133, %134"
#define TK_SUMS_16 TK_SIXTEEN(0)
#define TK_SUMS_32 TK_SUMS_16, TK_SIXTEEN(4)
#define TK_SUMS_48 TK_SUMS_32, TK_SIXTEEN(8)
#define TK_SUMS_64 TK_SUMS_48, TK_SIXTEEN(12)
#define TK_SUMS_80 TK_SUMS_64, TK_SIXTEEN(16)
#define TK_SUMS_96 TK_SUMS_80, TK_SIXTEEN(20)
#define TK_SUMS_112 TK_SUMS_96, TK_SIXTEEN(24)
#define TK_SUMS_128 TK_SUMS_112, TK_SIXTEEN(28)
#define TK_SUMS_144 TK_SUMS_128, TK_SIXTEEN(32)
#define TK_SUMS_160 TK_SUMS_144, TK_SIXTEEN(36)
#define TK_SUMS_176 TK_SUMS_160, TK_SIXTEEN(40)
#define TK_SUMS_192 TK_SUMS_176, TK_SIXTEEN(44)
#define TK_SUMS_208 TK_SUMS_192, TK_SIXTEEN(48)
#define TK_SUMS_224 TK_SUMS_208, TK_SIXTEEN(52)
#define TK_SUMS_240 TK_SUMS_224, TK_SIXTEEN(56)
#define TK_SUMS_256 TK_SUMS_240, TK_SIXTEEN(60)
/* clang-format on */
