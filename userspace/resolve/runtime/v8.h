/* The parts of V8's struct runtime_interpreter. */
#pragma once

#include "resolve/runtime/remote.h"
#include "resolve/runtime/runtime.h"

bool v8_recognize(const struct remote_file *file, struct runtime_finding *finding);
