# With clang and fuzzer-no-link in TERN_SANITIZE, as scripts/fuzz builds them, the harnesses are
# fuzzers. Otherwise they only replay their seeds, which include each input that found a fault.
add_library(tern_harness OBJECT harness.c)
target_include_directories(tern_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tern_harness PUBLIC tern_static)
if(TERN_SANITIZE MATCHES fuzzer)
  target_link_options(tern_harness INTERFACE -fsanitize=fuzzer)
else()
  target_sources(tern_harness PRIVATE replay.c)
endif()

option(TERN_FUZZ "Let the full tests run scripts/fuzz, which installs clang if it is missing" OFF)

function(add_harness name)
  add_executable(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN} tern_harness)
  file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
  add_test(NAME fuzz/${name} COMMAND fuzz-${name} ${seeds})
  if(TERN_FUZZ)
    add_test(NAME fuzz/${name}/search COMMAND ${PROJECT_SOURCE_DIR}/scripts/fuzz ${name})
  else()
    add_missing_test(fuzz/${name}/search "TERN_FUZZ=ON, which scripts/test --full sets")
  endif()
  # One at a time, since they share a build.
  set_tests_properties(fuzz/${name}/search PROPERTIES LABELS full RESOURCE_LOCK fuzzers TIMEOUT 3600
                       ENVIRONMENT TERN_BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

add_harness(backend)
add_harness(cache)
if(TERN_BUILD_BENCH)
  add_harness(tokens tern_models)
  add_harness(checkpoint tern_models)
  target_sources(fuzz-checkpoint PRIVATE ../gate/recorder.c)
  # Not all of tern-bench, which has a main of its own.
  set(bench ${PROJECT_SOURCE_DIR}/bench)
  file(GLOB analysis CONFIGURE_DEPENDS ${bench}/analysis/*.c)
  add_harness(results tern_models)
  target_sources(fuzz-results PRIVATE ${analysis} ${bench}/cli/output.c ${bench}/commands/compare.c
                                      ${bench}/commands/report.c ${bench}/timing/statistics.c)
endif()
