/* A piece of a target's memory that a walk has read. */
#pragma once

#include <stdbool.h>

#include "bpf/runtime/records.h"

#define RUNTIME_WINDOW_SIZE MAX_FUNCTION_TEXT
#define RUNTIME_WINDOW_WORDS (RUNTIME_WINDOW_SIZE / 8)

/* `object` is the struct in it that was asked for last. */
struct runtime_window {
	__u64 address, size, object;
	__u64 words[RUNTIME_WINDOW_WORDS];
};
