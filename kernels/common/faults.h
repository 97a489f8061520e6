/* Bad data that a kernel can meet. It sets faults[kind] to 1, and the stream's next wait says so.
 */
enum {
    TK_FAULT_ROPE_POSITION,
    TK_FAULT_ROPE_SEQUENCE,
    TK_FAULT_EMBEDDING_ID,
    TK_FAULT_SCATTER_INDEX,
    TK_FAULT_LABEL,
    TK_FAULT_ATTENTION_STARTS,
    TK_FAULT_KEY_COUNT,
    TK_FAULT_PAGE,
    TK_FAULT_TILE_SHAPE,
    TK_FAULT_TILE_PLACE,
    TK_FAULT_KINDS
};
