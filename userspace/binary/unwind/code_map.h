/* What the analysis of machine code knows about each byte of it. Pages are made when first used. */
#pragma once

#include "binary/unwind/code_image.h"
#include "binary/unwind/unwind_layer.h"

enum cell_kind {
	CELL_FREE,
	CELL_FOREIGN, /* not code */
	CELL_SETTLED, /* `number` is its rule, which may be UNWIND_NONE */
	CELL_VISITED, /* an instruction of the function in hand; `number` is its visit */
	CELL_INSIDE, /* a later byte of such an instruction */
};

struct code_cell {
	uint32_t kind : 3;
	uint32_t is_start : 1; /* a symbol or a call says that a function starts here */
	uint32_t is_label : 1; /* a branch leads here, so no function is guessed to */
	uint32_t is_cut : 1; /* control does not fall through to here */
	uint32_t waits : 3; /* how often this function was put off for its callees */
	uint32_t returns : 1; /* the function here was seen to return */
	uint32_t never_returns : 1; /* sound code was seen to call it and not go on */
	uint32_t number : 21;
};

#define CODE_PAGE_CELLS 1024

struct code_page {
	uint64_t address;
	struct code_cell cells[CODE_PAGE_CELLS];
};

struct code_map {
	struct code_image *image;
	struct unwind_layer layer;
	struct table pages;
	struct code_page *last;
	struct code_cell foreign;
};

/* The slow path of code_map_cell(). */
struct code_cell *code_map_turn_page(struct code_map *map, uint64_t address);

/* Never NULL. Past the limit on memory, the cells of new pages are all foreign. */
static inline struct code_cell *code_map_cell(struct code_map *map, uint64_t address)
{
	if (map->last && address - map->last->address < CODE_PAGE_CELLS)
		return &map->last->cells[address - map->last->address];
	return code_map_turn_page(map, address);
}

void code_map_mark(struct code_map *map, uint64_t address, uint64_t size, enum cell_kind kind,
		   uint32_t number);

/* Adds what is settled to the gaps of the table, and empties the map. Returns 0 or -ENOMEM. */
int code_map_finish(struct code_map *map);
