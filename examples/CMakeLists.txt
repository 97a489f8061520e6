add_executable(example-rope rope.c)
target_link_libraries(example-rope PRIVATE tern::tern)

add_executable(example-own-kernel own_kernel.c)
target_link_libraries(example-own-kernel PRIVATE tern::tern)

add_executable(example-own-tiles own_tiles.c)
target_link_libraries(example-own-tiles PRIVATE tern::tern)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_executable(example-with-opencl with_opencl.c)
  target_link_libraries(example-with-opencl PRIVATE tern::tern OpenCL::OpenCL)
endif()

# By a command of its own, since enabling the language would fail a build whose nvcc is unusable.
find_program(TERN_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(TERN_NVCC AND NOT TERN_SANITIZE)
  add_custom_target(
    example-with-cuda
    COMMAND ${TERN_NVCC} -arch=sm_80 -I${PROJECT_SOURCE_DIR}/api/include
            ${CMAKE_CURRENT_SOURCE_DIR}/with_cuda.cu -L$<TARGET_FILE_DIR:tern> -ltern
            -Xlinker -rpath=$<TARGET_FILE_DIR:tern> -o with-cuda
    DEPENDS tern VERBATIM)
endif()
