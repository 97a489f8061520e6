/* For a unit whose products have read their tiles when they return. */
#define TK_PRODUCTS_ARE_ASYNC 0
#define TK_WAIT_FOR_PRODUCTS(pending) ((void)0)
#ifndef tk_subgroup_any
#define tk_subgroup_any(x) 1 /* "perhaps" is always safe */
#endif
