#include "profile/frame_name.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

/* The outermost kernel frame of a system call, fault, interrupt or kernel thread. */
static bool is_kernel_entry(const char *name)
{
	static const char *const prefixes[] = {
		"entry_SYSCALL_", "entry_SYSENTER_", "entry_INT80_",	     "asm_int80_",
		"asm_exc_",	  "asm_sysvec_",     "asm_common_interrupt", "ret_from_fork",
		"el0t_64_",	  "el0t_32_",	     "secondary_startup_64", "common_startup_64",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

/* "a.B.c(int)", perhaps with its result and its line. C++ has no dot there, and Go no end. */
static bool is_java_method(const char *name)
{
	size_t size = strcspn(name, "(:/*");
	const char *dot = memrchr(name, '.', size), *end = name + size + strcspn(name + size, ")");

	return name[size] == '(' && dot && dot + 1 + strcspn(dot + 1, " (") == name + size &&
	       dot + 1 < name + size && *end && (!end[1] || end[1] == '@');
}

enum frame_kind frame_name_kind(const char *name)
{
	if (strcmp(name, PROFILE_TRUNCATED) == 0 || strcmp(name, PROFILE_LOST) == 0 ||
	    strcmp(name, PROFILE_VIRTUAL_THREAD) == 0 || strcmp(name, PROFILE_RUNNABLE) == 0 ||
	    strcmp(name, PROFILE_COARSE) == 0 || text_starts_with(name, PROFILE_LOCK_PREFIX) ||
	    text_starts_with(name, PROFILE_WOKEN_PREFIX))
		return FRAME_MARKER;
	if (text_ends_with(name, "_[k]") || is_kernel_entry(name) ||
	    (text_starts_with(name, "0xffff") && strlen(name) == strlen("0xffff800000000000")))
		return FRAME_KERNEL;
	if (strcmp(name, "[python]") == 0 ||
	    (text_ends_with(name, ")") &&
	     fnmatch("* (@(*.py|<*>)?(:+([0-9])))", name, FNM_EXTMATCH) == 0))
		return FRAME_PYTHON;
	if (strcmp(name, "[js]") == 0 ||
	    (text_ends_with(name, ")") &&
	     fnmatch("* (@(*.?([cm])[jt]s?(x)|node:*|\\[*\\]?(-wrapper))?(:+([0-9])))", name,
		     FNM_EXTMATCH) == 0))
		return FRAME_JS;
	if (strcmp(name, "[java]") == 0 || is_java_method(name))
		return FRAME_JAVA;
	return text_ends_with(name, "_[j]") ? FRAME_JIT : FRAME_NATIVE;
}
