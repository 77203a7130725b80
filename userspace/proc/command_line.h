/*
 * Names a program by what it was started with: "nginx", "python3 app.py", "java com.shop.Main".
 * Arguments hold secrets, so where a word may be something else than the script, there is none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/records.h"

#define PROGRAM_WORD_SIZE 128
#define PROGRAM_NAME_SIZE (2 * PROGRAM_WORD_SIZE)

enum command_reading {
	COMMAND_NAMED,
	COMMAND_CUT_SHORT, /* the arguments ended before any script */
	COMMAND_REWRITTEN, /* an interpreter has put a title in their place */
};

/* `size` includes the arguments. Whatever it returns, `name` is the best that can be told. */
enum command_reading command_line_name(const struct command_line *command, size_t size,
				       char name[PROGRAM_NAME_SIZE]);
