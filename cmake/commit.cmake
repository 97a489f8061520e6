# Writes ROOT's commit into commit.h in the working folder. An unchanged file keeps its date.
cmake_minimum_required(VERSION 3.18)
if(EXISTS ${ROOT}/.git)
  execute_process(COMMAND git -C ${ROOT} describe --always --dirty --abbrev=12 --exclude=*
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT commit.h CONTENT "#define BENCH_COMMIT \"${commit}\"\n")
