/* The parts of HotSpot's struct runtime_interpreter. */
#pragma once

#include "resolve/runtime/remote.h"
#include "resolve/runtime/runtime.h"

bool hotspot_recognize(const struct remote_file *file, struct runtime_finding *finding);
void hotspot_spell(const struct runtime_function *function, const struct runtime_context *context,
		   struct buffer *out);
uint32_t hotspot_find_line(const struct runtime_function *function, uint32_t position);
