/* Runs DWARF's call frame instructions, and turns each state that they reach into a rule. */
#pragma once

#include "base/reader.h"
#include "binary/unwind/unwind_layer.h"

/* The bits of a DW_EH_PE encoding that give a number's form, not what it is relative to. */
#define CFI_POINTER_FORMAT 0x0f

struct cfi_state {
	struct unwind_rule rule; /* as said so far: not yet checked, and unused fields not zeroed */
	int64_t plain_offset; /* the CFA's, when it is not an expression */
	bool is_root, is_sp_elsewhere;
};

struct cfi_cie {
	uint64_t section_address, code_factor, return_column;
	int64_t data_factor;
	uint8_t encoding;
	bool has_augmentation, is_signal_frame;
	struct cfi_state initial;
};

/* `origin` is the address of the reader's position 0. An unknown encoding fails the reader. */
uint64_t cfi_read_pointer(struct reader *reader, uint8_t encoding, uint64_t origin);

/* Runs a CIE's instructions to set its initial state. False if they are damaged. */
bool cfi_program_start(struct cfi_cie *cie, struct reader program);

/* Adds a function's rows. False if it is damaged: from there on it is UNWIND_UNSUPPORTED. */
bool cfi_program_run(const struct cfi_cie *cie, struct reader program, uint64_t start, uint64_t end,
		     struct unwind_layer *layer);
