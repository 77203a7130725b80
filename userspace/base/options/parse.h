/*
 * Quantities as people type them. Each parser takes the whole text, and returns 0, -EINVAL, or
 * -ERANGE when the value needs more than 64 bits. None logs.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Decimal digits alone: no sign, no space. */
int parse_number(const char *text, uint64_t *value);

/* 30 (seconds), 1.5s, 500ms, 10m, 1h30m, 7d or 2w, as nanoseconds. */
int parse_duration(const char *text, uint64_t *nanoseconds);

/* 4096, 64K, 1.5G, 512MiB or 1gb, as bytes. All units are powers of 1024. */
int parse_size(const char *text, uint64_t *bytes);

struct quantity_text {
	char text[32];
};

/* The way back, exactly: in the largest unit that divides the value. */
struct quantity_text parse_spell_duration(uint64_t nanoseconds);
struct quantity_text parse_spell_size(uint64_t bytes);

/* Words with commas between, as a bit for each that `word` lists. Returns 0 or -EINVAL. */
int parse_word_set(const char *text, const char *(*word)(size_t index), unsigned int *set);
