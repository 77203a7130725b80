/* The ways from one place to another. Most go by the row or box that the cursor is on. */
#pragma once

#include "screen/state.h"

/* Equal texts get the same address, which lasts. NULL for "", or if memory ran out. */
const char *move_keep(struct screen *screen, const char *text, size_t size);

/* Makes the place one that move_back() returns to. */
void move_remember(struct screen *screen);
void move_back(struct screen *screen);

void move_to_tab(struct screen *screen, size_t tab);
void move_enter(struct screen *screen);
void move_focus(struct screen *screen);
void move_invert(struct screen *screen);

/* Takes back the narrowest of the choices that are in force. */
void move_undo(struct screen *screen);

void move_reset_cursor(struct place *place);
void move_cursor(struct screen *screen, long down, int right);
void move_to_match(struct screen *screen, bool is_forward);
