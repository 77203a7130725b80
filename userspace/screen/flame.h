/* The boxes of a flame graph that are wide enough for a column of text. */
#pragma once

#include "format/stack_set.h"

struct flame_view {
	const char *focus; /* the function that all stacks start from; or NULL */
	const char *zoom; /* the names down to the box that fills the width, each with a newline */
	bool is_inverted; /* callers are below their callees */
};

struct flame_box {
	const char *name;
	enum frame_kind kind; /* FRAME_MARKER too for what is no function */
	bool is_function;
	uint32_t level, parent; /* the first box is its own parent */
	uint64_t key; /* the same for the same path of names */
	uint64_t start, value;
	int column, width;
	size_t first, count; /* private: its stacks */
};

/* Level by level, from left to right. The first stands for all stacks. Zeroed, it is empty. */
struct flame {
	ARRAY(struct flame_box) boxes;
};

/* Returns 0 or -ENOMEM. The boxes must not outlive the stacks. */
int flame_lay_out(struct flame *flame, const struct stack_set *stacks,
		  const struct flame_view *view, int columns);

/* The box beside, above or below one, or else that one. Each direction is -1, 0 or 1. */
size_t flame_neighbour(const struct flame *flame, size_t box, int right, int down);

/* Appends what `zoom` is for that box. */
void flame_append_path(const struct flame *flame, size_t box, struct buffer *out);
