/* What rings without a producer share. It follows their tk_ring. */
TK_ASSERT(TK_STAGES >= 1 && TK_CLUSTER == 1 && !TK_PING_PONG);
TK_ASSERT(TK_STAGES *TK_SLOT_BYTES + TK_ROOM_BYTES <= TK_SHARED_BYTES);

#define TK_HAS_PRODUCER 0
#define TK_OVERLAPS 0
#define TK_TEAM_REGISTERS 0

TK_FUNCTION TK_LOCAL u8 *tk_ring_room(tk_ring *r) { return r->pool + TK_STAGES * TK_SLOT_BYTES; }

/* Only the first slot can bring the room's tiles. Saying so keeps their loads out of the loop. */
TK_FUNCTION int tk_ring_claim_room(tk_ring *r) { return !r->has_loaded; }

/* Threads that change a loaded tile, which all teams do alike, share the work among so many. */
#define TK_EDITORS TK_THREADS
TK_FUNCTION int tk_editor(void) { return tk_thread(); }
#define tk_finish_edits tk_teams_barrier

/* What only a pipeline with a producer needs. */
TK_FUNCTION TK_LOCAL u8 *tk_found_anew(tk_ring *r, TK_LOCAL u8 *at) { return at; }
TK_FUNCTION void tk_ring_release(tk_ring *r) {}
TK_FUNCTION void tk_ring_release_room(tk_ring *r) {}
TK_FUNCTION void tk_ring_skip(tk_ring *r, int slots) {}
TK_FUNCTION void tk_open_mailbox(tk_ring *r, int is_producer) {}
TK_FUNCTION void tk_close_mailbox(tk_ring *r, int is_producer) {}
TK_FUNCTION void tk_keep_pace(tk_pace *pace) {}
TK_FUNCTION void tk_start_turns(tk_ring *r) {}
TK_FUNCTION void tk_finish_turns(tk_ring *r) {}
TK_FUNCTION void tk_wait_for_turn(tk_ring *r) {}
TK_FUNCTION void tk_pass_turn(tk_ring *r) {}
