# Writes every kernel source under ROOT into the C file OUTPUT, as tern_embedded_files.
file(GLOB_RECURSE names RELATIVE ${ROOT} ${ROOT}/*.h ${ROOT}/*.tk)
set(texts "")
set(table "")
foreach(name IN LISTS names)
  string(MAKE_C_IDENTIFIER ${name} symbol)
  file(READ ${ROOT}/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND texts "static const unsigned char ${symbol}[] = {${bytes}0};\n")
  string(APPEND table "    {\"${name}\", (const char *)${symbol}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"api/runtime/source.h\"\n${texts}"
           "const tern_embedded_file tern_embedded_files[] = {\n${table}    {0, 0}};\n"
           "_Static_assert(TERN_COUNT(tern_embedded_files) <= TERN_MAX_EMBEDDED_FILES, \"too many\");\n")
