/* The part of cprof doctor that looks for an interpreter whose own frames can be read. */
#pragma once

#include "cli/doctor_sheet.h"
#include "proc/proc_maps.h"
#include "resolve/runtime/runtime.h"

/*
 * `code` has a mapping of each of the process's files, and `named` is the runtime that their names
 * tell of, or NULL. Returns 1 if the frames can be read, 0, or a negative errno, unlogged.
 */
int doctor_interpreter_examine(struct doctor_sheet *sheet, pid_t tid, const struct map_entry *code,
			       size_t count, const struct runtime *named);
