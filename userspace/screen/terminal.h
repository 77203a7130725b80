/* The terminal: its modes, the signals that must restore them, keys, and drawing text. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_HEADING,
	STYLE_CURSOR,
	STYLE_WARNING,
	STYLE_MATCH,
	STYLE_BAR,
	STYLE_CHOSEN_BAR,
	STYLE_NATIVE_BOX,
	STYLE_KERNEL_BOX,
	STYLE_RUNTIME_BOX,
	STYLE_OTHER_BOX,
	STYLE_COUNT,
};

/* Beside the bytes that are typed, and the KEY_ codes of curses. */
#define TERMINAL_NO_KEY (-1)
#define TERMINAL_ENDED (-2) /* it has hung up, or a signal asks for the end */

struct terminal {
	int rows, columns;
	bool has_utf8, has_colour;
};

extern struct terminal terminal;

/* Both return 0 or a logged error. Once it is open, a signal that ends cprof restores it. */
int terminal_check(void);
int terminal_open(void);
void terminal_close(void);

/* A signal that ends cprof at once first sends SIGTERM to this process group, unless it is 0. */
void terminal_set_group(int group);

/* SIGINT, SIGTERM or SIGHUP if one has come, else 0. */
int terminal_signal(void);

/* Waits for a key, the other descriptors or the deadline. It fills in the first watch. */
int terminal_wait(struct pollfd *watches, size_t count, uint64_t deadline);

/* A frame starts empty, and appears when it is shown. */
void terminal_begin(void);
void terminal_show(void);

static inline const char *terminal_cut_mark(void)
{
	return terminal.has_utf8 ? "…" : "~";
}

/* Draws one line of foreign text, and marks it if it is cut. Returns the column after it. */
int terminal_put(int row, int column, int width, enum style style, const char *text);

/* Draws as much of a line as fits a row, up to a space if it can. Returns the rest. */
const char *terminal_put_wrapped(int row, enum style style, const char *text);

/* Repeats one character. */
void terminal_fill(int row, int column, int width, enum style style, const char *character);

/* Shows a text on the last row at once, before work that may take a while. */
void terminal_say(const char *text);
