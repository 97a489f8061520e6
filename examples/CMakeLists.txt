add_executable(example-rope rope.c)
target_link_libraries(example-rope PRIVATE tern::tern)

add_executable(example-own-kernel own_kernel.c)
target_link_libraries(example-own-kernel PRIVATE tern::tern)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_executable(example-with-opencl with_opencl.c)
  target_link_libraries(example-with-opencl PRIVATE tern::tern OpenCL::OpenCL)
endif()
