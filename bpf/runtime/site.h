/* The places in a runtime's compiled code, and the frames of a native walk that lead there. */
#pragma once

#include "bpf/runtime/window.h"

/* A function at such a place. Sites are kept from one walk to the next. */
struct runtime_site {
	__u64 check, function;
	__u32 block; /* tells where its code begins */
	__u32 outer; /* tells what it is inlined into, or 0 */
	__u32 tag, position;
};

struct native_frame {
	__u64 pc, sp, fp;
	bool exact; /* it was interrupted */
	bool has_row; /* so its code is not in a runtime's heap */
	bool follows_fp; /* its caller was found where the frame pointer leads */
};
