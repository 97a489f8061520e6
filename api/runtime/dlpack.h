#ifndef TERN_API_RUNTIME_DLPACK_H
#define TERN_API_RUNTIME_DLPACK_H

#include "api/runtime/dlpack_abi.h"

#include <tern/tensor.h>

/* 0 if Tern has none like it. */
tern_dtype tern_dtype_of_dlpack(const tern_dl_tensor *dl);

#endif
