# The README shows the very example that is built and run.
file(READ ${ROOT}/README.md readme)
file(READ ${ROOT}/examples/rope.c example)
string(FIND "${readme}" "${example}" place)
if(place EQUAL -1)
  message(FATAL_ERROR "README.md doesn't hold examples/rope.c as it is now")
endif()
