#include "resolve/late/late_names.h"

#include <errno.h>
#include <string.h>

#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"
#include "resolve/inlined_frames.h"
#include "resolve/late/debug_finder.h"

#define HEX_DIGITS "0123456789abcdef"
#define MOST_LISTED 3

struct file {
	struct index *index; /* or NULL */
	char *path;
	size_t asked, answered; /* frames */
	bool lacks_names;
};

struct late_names {
	struct renamer renamer; /* first, so that a pointer to it leads here */
	struct debug_finder finder;
	struct worker_pool *pool;
	struct demangler *demangler;
	struct intern keys; /* build ids, and the paths of files that have none */
	ARRAY(struct file) files; /* by key */
};

/* What is to be done for one frame. */
struct need {
	struct file *file;
	uint64_t address, instruction;
	bool wants_name, wants_lines;
};

static bool is_build_id(const char *text)
{
	return strlen(text) >= 4 && strlen(text) < ELF_BUILD_ID_SIZE &&
	       !text[strspn(text, HEX_DIGITS)];
}

static struct file *find_file(struct late_names *names, const char *build_id, const char *path)
{
	const char *key = is_build_id(build_id) ? build_id : path;
	struct file file = { 0 };
	uint32_t id;

	if (intern_find(&names->keys, key, strlen(key), &id))
		return &names->files.items[id];
	file.path = strdup(path);
	if (!file.path || array_reserve(&names->files, names->files.count + 1) ||
	    intern_add(&names->keys, key, strlen(key), &id) < 0) {
		free(file.path);
		return NULL;
	}
	if (key == build_id)
		file.index = debug_finder_index(&names->finder, build_id, path);
	names->files.items[names->files.count++] = file;
	return &names->files.items[id];
}

/* The digits of "FILE@0x4a10", or NULL. */
static const char *address_in(const char *name)
{
	const char *at = strrchr(name, '@');

	return at && text_starts_with(at, "@0x") && at[3] && !at[3 + strspn(at + 3, HEX_DIGITS)] ?
		       at + 3 :
		       NULL;
}

/* Its file is NULL if there is nothing to do. */
static struct need need_of(struct late_names *names, const struct profile *profile,
			   const struct frame *frame, enum address_kind kind)
{
	const char *digits = address_in(profile_string(profile, frame->name));
	struct need need = { .address = frame->address, .wants_name = digits };
	struct index_symbol symbol;

	need.wants_lines = names->renamer.adds_lines && !frame->source && kind != ADDRESS_VAGUE &&
			   frame->address && frame->build_id &&
			   (digits || frame->flags & FRAME_HAS_OFFSET);
	/* Coarse history keeps the address of a frame with no function bounds only in its name. */
	if (digits && !need.address)
		need.address = strtoull(digits, NULL, 16);
	need.instruction = need.address - (kind == ADDRESS_RETURN);
	if (!frame->note && (need.wants_name || need.wants_lines))
		need.file = find_file(names, profile_string(profile, frame->build_id),
				      profile_string(profile, frame->path));
	/* Without kernel frames, the end of a function's last system call looks like running code.
	 */
	if (need.file && need.file->index && kind == ADDRESS_RUNNING && frame->offset > 1 &&
	    (!index_find_function(need.file->index, need.address, &symbol) ||
	     symbol.start == need.address))
		need.instruction--;
	return need;
}

static void prepare(struct renamer *renamer, const struct profile *profile,
		    const struct frame *frame, enum address_kind kind)
{
	struct late_names *names = (struct late_names *)renamer;
	struct need need = need_of(names, profile, frame, kind);
	const struct index *index = need.file ? need.file->index : NULL;
	struct index_symbol symbol;

	if (index && need.wants_name && index_find_function(index, need.instruction, &symbol))
		demangler_want(names->demangler, symbol.name);
	if (index && need.wants_lines)
		inlined_frames_prepare(names->demangler, index, need.instruction);
}

static void await(struct renamer *renamer)
{
	struct late_names *names = (struct late_names *)renamer;

	demangler_flush(names->demangler);
	worker_pool_wait(names->pool);
}

static size_t name(struct renamer *renamer, struct profile *profile, const struct frame *old,
		   enum address_kind kind, uint32_t ids[MAX_INLINE_DEPTH])
{
	struct late_names *names = (struct late_names *)renamer;
	struct need need = need_of(names, profile, old, kind);
	struct frame frame = *old;
	struct index_symbol symbol;
	size_t count = 1;

	if (!need.file)
		return 0;
	need.file->asked++;
	need.file->lacks_names |= need.wants_name;
	if (!need.file->index)
		return 0;
	if (need.wants_name && index_find_function(need.file->index, need.instruction, &symbol)) {
		bool has_offset = kind != ADDRESS_VAGUE && old->address;

		frame.name =
			profile_add_text(profile, demangler_find(names->demangler, symbol.name));
		frame.address = has_offset ? need.address : symbol.start;
		frame.offset = frame.address - symbol.start;
		frame.flags |= has_offset ? FRAME_HAS_OFFSET : 0;
	}
	if (need.wants_lines)
		count = inlined_frames_add(names->demangler, need.file->index, need.instruction,
					   profile, frame, ids);
	else
		ids[0] = profile_add_frame(profile, &frame);
	need.file->answered +=
		memcmp(profile_frame(profile, ids[count - 1]), old, sizeof(*old)) != 0;
	return count;
}

struct renamer *late_names_open(const struct late_config *config)
{
	struct late_names *names = calloc(1, sizeof(*names));
	int err = names ? worker_pool_start(&names->pool) : -ENOMEM;

	if (!err) {
		names->renamer = (struct renamer){ config->lines, prepare, await, name };
		names->finder.lines = config->lines;
		names->finder.debuginfod = config->debuginfod;
		names->demangler = demangler_new(names->pool);
		err = names->demangler ? 0 : -ENOMEM;
	}
	if (err)
		log_error(err, "can't start to look for debug files: %s", strerror(-err));
	for (size_t i = 0; !err && i < config->folder_count; i++)
		err = debug_finder_add_folder(&names->finder, config->folders[i]);
	if (!err)
		return &names->renamer;
	late_names_close((struct renamer *)names);
	return NULL;
}

/* Those that lack names first, and of those the ones with most frames. */
static const struct file *worst_missing(const struct late_names *names)
{
	const struct file *worst = NULL;

	array_for_each(file, &names->files)
		if (file->asked && !file->answered &&
		    (!worst || (COMPARE(file->lacks_names, worst->lacks_names) ?:
					COMPARE(file->asked, worst->asked)) > 0))
			worst = file;
	return worst;
}

static void tell_missing(struct late_names *names)
{
	size_t missing = 0, found = 0;
	struct buffer list = { 0 };

	array_for_each(file, &names->files) {
		found += file->answered > 0;
		missing += file->asked && !file->answered;
	}
	for (size_t i = 0; i < MIN(missing, MOST_LISTED); i++) {
		size_t id = worst_missing(names) - names->files.items;
		struct file *file = &names->files.items[id];
		const char *key = intern_data(&names->keys, id);

		buffer_printf(&list, "%s%.200s (%s%s)", i ? ", " : "", text_basename(file->path),
			      is_build_id(key) ? "build id " : "no build id was recorded",
			      is_build_id(key) ? key : "");
		file->asked = 0;
	}
	if (missing > MOST_LISTED)
		buffer_printf(&list, " and %zu more", missing - MOST_LISTED);
	if (list.size)
		(found ? log_info : log_warning)(
			"no debug file%s was found for %s: %s",
			names->finder.lines ? " with DWARF" : "", list.data,
			names->finder.debuginfod ?
				"put the one of that build in a folder, and give --debug-dir; a server that has said no is asked again after 10 minutes" :
				"add the one of that build to the folder, or give --debuginfod");
	buffer_free(&list);
}

void late_names_close(struct renamer *renamer)
{
	struct late_names *names = (struct late_names *)renamer;

	if (!names)
		return;
	tell_missing(names);
	if (names->pool)
		worker_pool_stop(names->pool);
	demangler_free(names->demangler);
	array_for_each(file, &names->files) {
		index_close(file->index);
		free(file->path);
	}
	array_free(&names->files);
	intern_free(&names->keys);
	debug_finder_free(&names->finder);
	free(names);
}
