/* Hints, for targets that take none. */
TK_FUNCTION void tk_start_loads(void) {}
TK_FUNCTION void tk_prefetch(TK_GLOBAL const void *address) {}
