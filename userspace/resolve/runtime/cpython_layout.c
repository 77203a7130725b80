/* Recognizes CPython by what it exports, and finds out how its structs are laid out. */
#include <string.h>

#include "base/text.h"
#include "resolve/runtime/cpython.h"
#include "resolve/runtime/remote.h"

#define OLDEST 9
#define FIRST_SELF_DESCRIBING 13
#define NEWEST 15
#define RELEASE_CANDIDATE 0xc

#define FIELD_COUNT (sizeof(struct cpython_offsets) / sizeof(__u16))
#define DEBUG_COOKIE "xdebugpy"
#define DEBUG_FREE_THREADED 2
#define DEBUG_WORDS 96

/* The fields of one struct share a line, in the order of struct cpython_offsets. */
/* clang-format off */
static const struct cpython_offsets versions[] = {
	/* Up to 3.12, the offsets themselves. Until 3.11, the GIL is part of _PyRuntime. */
	/* 3.10 has f_stackdepth in the place of the owner. */
	[9] = { 32,  0, 8, 352,  8, 16, 24, 176,  24, 32, 104, 0, 0,
		104, 112, 120, 40, 0, 0,  16, 32,  32, 16, 48 },
	[10] = { 32,  0, 8, 352,  8, 16, 24, 176,  24, 32, 96, 80, 0,
		 104, 112, 120, 40, 0, 0,  16, 32,  32, 16, 48 },
	[11] = { 40,  0, 16, 360,  8, 16, 56, 152,  48, 32, 56, 0, 0,
		 112, 128, 136, 72, 184, 0,  16, 32,  32, 16, 48 },
	[12] = { 40,  0, 72, 384,  8, 16, 56, 136,  8, 0, 56, 70, 0,
		 112, 128, 136, 68, 192, 0,  16, 32,  32, 16, 40 },

	/* From 3.13, which word of the _Py_DebugOffsets at the start of _PyRuntime has each. */
	[13] = { 5,  8, 9, 14,  21, 22, 23, 24,  29, 30, 31, 33, 0,
		 35, 37, 38, 39, 43, 0,  65, 66,  68, 69, 70 },
	[14] = { 5,  8, 9, 15,  24, 25, 26, 27,  32, 33, 34, 36, 38,
		 40, 42, 43, 44, 48, 49,  75, 76,  78, 79, 80 },
	[15] = { 5,  8, 9, 15,  24, 25, 26, 30,  40, 41, 42, 44, 46,
		 48, 50, 51, 52, 56, 57,  87, 88,  90, 91, 92 },
};
/* clang-format on */

/* As PY_VERSION_HEX. Py_Version came with 3.11, so earlier ones go by what they introduced. */
static uint32_t find_version(const struct remote_file *file)
{
	uint64_t address = remote_file_find(file, "Py_Version");
	uint32_t version = 0;

	if (address)
		remote_read(file->remote, &version, sizeof(version), address);
	else if (remote_file_find(file, "Py_NewRef"))
		version = 0x030a00f0;
	else if (remote_file_find(file, "PyCMethod_Type"))
		version = 0x030900f0;
	return version;
}

static bool read_debug_offsets(struct remote *remote, uint64_t root, uint32_t version,
			       struct cpython_layout *layout)
{
	uint64_t words[DEBUG_WORDS];
	__u16 fields[FIELD_COUNT];

	remote_read(remote, words, sizeof(words), root);
	if (memcmp(words, DEBUG_COOKIE, sizeof(*words)) != 0 || words[1] != version)
		return false;
	memcpy(fields, &layout->at, sizeof(fields));
	for (__u16 *field = fields; field < fields + FIELD_COUNT; field++) {
		if (*field && words[*field] > UINT16_MAX)
			return false;
		*field = *field ? words[*field] : 0;
	}
	memcpy(&layout->at, fields, sizeof(fields));
	/* There, a text's state begins with a whole byte that tells whether it is interned. */
	if (words[DEBUG_FREE_THREADED] && layout->minor >= 14)
		layout->text_shift = 8;
	return true;
}

/* How many bytes hold the words that some neighbouring offsets point into. */
static unsigned int size_for(const struct cpython_offsets *at, size_t first, size_t last)
{
	__u16 fields[FIELD_COUNT], largest = 0;

	memcpy(fields, at, sizeof(fields));
	for (size_t i = first / sizeof(*fields); i <= last / sizeof(*fields); i++)
		largest = MAX(largest, fields[i]);
	return MIN(largest / 8 * 8 + 8, UINT16_MAX);
}

#define SIZE_FOR(at, first, last)                             \
	size_for(at, offsetof(struct cpython_offsets, first), \
		 offsetof(struct cpython_offsets, last))

static bool measure(struct cpython_layout *layout)
{
	const struct cpython_offsets *at = &layout->at;

	layout->thread_size = SIZE_FOR(at, next_thread, thread_id);
	layout->frame_size = SIZE_FOR(at, caller, copy_index);
	layout->code_size = MAX(SIZE_FOR(at, file, first_line), SIZE_FOR(at, copies, copies));
	return at->interpreters && at->thread_id && at->name &&
	       SIZE_FOR(at, text_state, text_length) <= at->text_data &&
	       SIZE_FOR(at, next_thread, text_data) <= CPYTHON_BLOCK_SIZE;
}

bool cpython_recognize(const struct remote_file *file, struct runtime_finding *finding)
{
	struct cpython_layout *layout = &finding->table.python;
	uint64_t loop = remote_file_find(file, CPYTHON_LOOP);
	uint32_t version, minor;
	bool is_early;

	if (!loop && !remote_file_find(file, CPYTHON_OLD_LOOP))
		return false;
	finding->root = remote_file_find(file, "_PyRuntime");
	version = find_version(file);
	minor = version >> 16 & 0xff;
	is_early = (version >> 4 & 0xf) < RELEASE_CANDIDATE;
	(void)text_format(finding->version, sizeof(finding->version),
			  version ? "%u.%u%s" : "3.8 or earlier", version >> 24, minor,
			  is_early ? " (alpha or beta)" : "");
	finding->fault = RUNTIME_UNKNOWN_VERSION;
	/* Alphas and betas still move their fields about. */
	if (version >> 24 != 3 || minor < OLDEST || minor > NEWEST || is_early)
		return true;
	*layout = (struct cpython_layout){ loop - finding->root, versions[minor], minor,
					   .text_shift = 2 };
	finding->fault = RUNTIME_DAMAGED;
	if (finding->root &&
	    (minor < FIRST_SELF_DESCRIBING ||
	     read_debug_offsets(file->remote, finding->root, version, layout)) &&
	    measure(layout))
		finding->fault = RUNTIME_NO_FAULT;
	return true;
}
