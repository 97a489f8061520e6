# A test double of the CUDA driver and NVRTC. The real backend loads it through TERN_CUDA_PATH.
provide_model(model_hash abi.h ../hip_double/common.hpp model.hpp ptx.hpp export.hpp)

add_custom_target(cuda_double)
add_double(cuda_double cuda 1 barriers.c copies.c driver.c module.c products.c threads.c
           ${double_driver_objects})
add_double(cuda_double nvrtc 13 nvrtc.c ${double_rtc_objects})
target_compile_options(cuda_double_cuda PRIVATE -Wno-unused-parameter
                       $<$<NOT:$<CONFIG:Debug>>:-O3>)

# Its binaries have the keys of real ones, and go with one text of the model.
set(TERN_CUDA_DOUBLE TERN_CUDA_PATH=${CMAKE_CURRENT_BINARY_DIR}
    TERN_CACHE_DIR=${TERN_TEST_CACHE}-${model_hash} CACHE INTERNAL "")
