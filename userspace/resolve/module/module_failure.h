/* Each reason for which a file has no index: whether it may pass, its words, and its cure. */
#pragma once

enum module_state {
	MODULE_INDEXED,
	MODULE_GONE, /* deleted, replaced or out of reach before it could be opened */
	MODULE_DENIED, /* for want of a capability, or by its file system */
	MODULE_NOT_ELF,
	MODULE_DAMAGED, /* corrupt or too large */
	MODULE_TIMED_OUT,
	MODULE_INTERRUPTED, /* cprof lacked something, or the file system gave an error */
};

enum module_retry {
	MODULE_RETRY_NEVER,
	MODULE_RETRY_SOON,
	MODULE_RETRY_SPARINGLY, /* a try costs much before it fails */
};

struct module_failure {
	int err; /* as a job gives it */
	enum module_state state;
	enum module_retry retry;
	const char *problem; /* follows the file's path */
	const char *cure;
};

#define MODULE_FAILURE_COUNT 16

extern const struct module_failure module_failures[MODULE_FAILURE_COUNT];

/* One of those above. */
const struct module_failure *module_failure_of(int err);
