/* Paged keys and values. A sample of k and of v is then a page. */
#include "attention/call.h"

/* Only where PAGE isn't 0, but it has to compile. */
#define PAGE_SIZE_OR_1 TK_MAX(PAGE, 1)

TK_FUNCTION int index_in_page(int key) { return (int)((u32)key % PAGE_SIZE_OR_1); }

/* The page of a key that the sequence has room for, or -1 if the table names none of the pool. */
TK_FUNCTION int page_of(const call *c, int sequence, int key) {
    i64 page = tk_load_index(PAGES_TYPE, c->page_table,
                             table_index(c->p->pages, sequence, (u32)key / PAGE_SIZE_OR_1));
    return (u64)page < (u64)c->p->pool_pages ? (int)page : -1;
}
