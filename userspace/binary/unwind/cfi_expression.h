/* Recognises the DWARF expressions that compilers, linkers and assembly put in unwind entries. */
#pragma once

#include "base/reader.h"
#include "bpf/unwind_rule.h"

/* Sets the rule's kind, which may be UNWIND_UNSUPPORTED, and the fields that give its CFA. */
void cfi_expression_cfa(struct reader expression, struct unwind_rule *rule);

/* Where a saved register is, or UNWIND_LOST. */
enum unwind_place cfi_expression_place(struct reader expression, int64_t *offset);
