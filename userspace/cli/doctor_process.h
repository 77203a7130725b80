/* The part of cprof doctor that looks at one process. */
#pragma once

#include <sys/types.h>

#include "cli/doctor_sheet.h"

/* What is wrong with the process goes on the sheet. cprof's own errors are logged. */
int doctor_process_examine(struct doctor_sheet *sheet, pid_t pid);
