/* The part of cprof doctor that looks at code which a process makes as it runs. */
#pragma once

#include <sys/types.h>

#include "cli/doctor_sheet.h"
#include "resolve/runtime/runtime.h"

/*
 * `tid` is a live thread, and `runtime` may be NULL. If `is_read`, cprof reads its functions, so it
 * needs no map. Returns 0 or a negative errno, unlogged.
 */
int doctor_runtime_examine(struct doctor_sheet *sheet, pid_t pid, pid_t tid,
			   const struct runtime *runtime, bool is_read);
