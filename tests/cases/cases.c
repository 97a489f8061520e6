#include "tests/cases/cases.h"

#define LIST_FAMILY(name) {#name, random_##name},
const case_family case_families[] = {CASE_FAMILIES(LIST_FAMILY){NULL, NULL}};
