/* The parts of CPython's struct runtime_interpreter that have files of their own. */
#pragma once

#include "resolve/runtime/runtime.h"

#define CPYTHON_LOOP "_PyEval_EvalFrameDefault"
#define CPYTHON_OLD_LOOP "PyEval_EvalFrameEx" /* until 3.5 */

bool cpython_recognize(const struct remote_file *file, struct runtime_finding *finding);
void cpython_spell(const struct runtime_function *function, const struct runtime_context *context,
		   struct buffer *out);
void cpython_append_source(const struct runtime_function *function, struct buffer *out);
uint32_t cpython_find_line(const struct runtime_function *function, uint32_t position);
