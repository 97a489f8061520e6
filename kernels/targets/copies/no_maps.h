/* What engines without maps share. It follows their tk_source. */
#define TK_SOURCE_PARAMETER(name) TK_GLOBAL void *name##_base, tk_matrix name##_layout
#define TK_SINK_PARAMETER TK_SOURCE_PARAMETER
#define TK_SOURCE_VIEW(name) tk_view_of(name##_base, name##_layout)
#define TK_SINK_VIEW TK_SOURCE_VIEW

/* tern_reads_in_bulk is false here. */
TK_FUNCTION void tk_publish_writes(void) {}
TK_FUNCTION void tk_prefetch_view(tk_view view) {}
TK_FUNCTION void tk_prefetch_tile(tk_tile tile, tk_source s, int top) {}
TK_FUNCTION void tk_ring_finish(tk_ring *r) {}
#define tk_read_panel(ring, view, corner, width) tk_no_panel()
#define tk_sort_panel(ring, panel) (panel)
#define tk_panel_run(sorted, r, c) tk_zero_run()
TK_FUNCTION tk_panel tk_no_panel(void) {
    tk_panel none = {{{{0}}}};
    return none;
}
