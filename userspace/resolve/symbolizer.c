#include "resolve/symbolizer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "resolve/causes.h"
#include "resolve/inlined_frames.h"

#define DELETED " (deleted)"

static void set_offset(struct frame *frame, uint64_t offset)
{
	if (offset <= UINT32_MAX) {
		frame->offset = offset;
		frame->flags |= FRAME_HAS_OFFSET;
	}
}

/* "0x4a10", after "libfoo.so.1@" if there is a path. */
static uint32_t add_address(struct profile *profile, const char *path, uint64_t address)
{
	const char *file = text_basename(path);
	char name[512];

	(void)text_format(name, sizeof(name), "%.400s%s0x%" PRIx64, file, *path ? "@" : "",
			  address);
	return profile_add_text(profile, name);
}

void symbolizer_prepare_kernel(const struct symbolizer *symbolizer, const struct trace *trace,
			       uint64_t time)
{
	for (size_t depth = 0; depth < trace->kernel_depth; depth++)
		kernel_symbols_want(symbolizer->kernel,
				    trace->frames.items[depth].frame - (depth > 0), time);
}

void symbolizer_name_kernel(const struct symbolizer *symbolizer, struct profile *profile,
			    uint64_t address, bool is_call, uint64_t time,
			    struct named_frames *frames)
{
	struct frame frame = { .kind = FRAME_KERNEL };
	struct kernel_symbol symbol;

	*frames = (struct named_frames){ .count = 1 };
	if (kernel_symbols_find(symbolizer->kernel, address - is_call, time, &symbol)) {
		frame.name = profile_add_text(profile, symbol.name);
		set_offset(&frame, address - symbol.start);
	} else {
		frame.name = add_address(profile, "", address);
		frames->cause = kernel_symbols_are_hidden(symbolizer->kernel) ?
					UNNAMED_KERNEL_HIDDEN :
					UNNAMED_KERNEL;
	}
	frames->ids[0] = profile_add_frame(profile, &frame);
}

bool symbolizer_prepare_user(const struct symbolizer *symbolizer, const struct location *location)
{
	struct index_symbol symbol;
	uint64_t address;
	const struct index *index = location_index(location, &address);

	if (!index)
		return true;
	inlined_frames_prepare(symbolizer->demangler, index, address);
	if (!index_find_function(index, address, &symbol))
		return true;
	demangler_want(symbolizer->demangler, symbol.name);
	return false;
}

static bool name_from_runtime(struct profile *profile, const struct trace *trace,
			      const struct location *location, struct named_frames *frames)
{
	struct frame frame = { .kind = FRAME_JIT };
	struct runtime_symbol symbol;

	if (!sampled_process_find_name(trace->sampled, location_instruction(location), &symbol))
		return false;
	frame.name =
		profile_add_string(profile, symbol.name, strnlen(symbol.name, symbol.name_size));
	set_offset(&frame, location_address(location) - symbol.start);
	frames->ids[frames->count++] = profile_add_frame(profile, &frame);
	frames->written_at = symbol.written_at;
	frames->role.is_mapped = runtime_of_mapped_name(profile_string(profile, frame.name));
	return true;
}

static uint32_t add_path(struct profile *profile, const char *path)
{
	size_t size = strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0);

	return profile_add_string(profile, path, size);
}

/* `address` is the instruction's, in the file. `symbol` is NULL if none covers it. */
static void name_from_index(const struct symbolizer *symbolizer, struct profile *profile,
			    const struct location *location, const struct index *index,
			    uint64_t address, const struct index_symbol *symbol,
			    struct named_frames *frames)
{
	struct frame frame = {
		.address = address + location_address(location) - location_instruction(location),
		.path = add_path(profile, location_backing(location)->path),
		.build_id = profile_add_text(profile, index_build_id(index)),
	};
	uint64_t start = symbol ? symbol->start : frame.address;

	if (symbol || index_find_entry(index, address, &start))
		set_offset(&frame, frame.address - start);
	frame.name = symbol ? profile_add_text(profile, demangler_find(symbolizer->demangler,
								       symbol->name)) :
			      add_address(profile, profile_string(profile, frame.path), start);
	frames->cause = symbol ? NAMED : UNNAMED_STRIPPED;
	frames->role.loop_of = symbol ? runtime_of_loop(symbol->name, index) : NULL;
	frames->count = inlined_frames_add(symbolizer->demangler, index, address, profile, frame,
					   frames->ids);
}

static enum unnamed_cause cause_without_index(const struct trace *trace,
					      const struct binding *binding)
{
	static const enum unnamed_cause by_module[] = {
		[MODULE_GONE] = UNNAMED_FILE_GONE,
		[MODULE_DENIED] = UNNAMED_FILE_DENIED,
		[MODULE_DAMAGED] = UNNAMED_FILE_DAMAGED,
		[MODULE_TIMED_OUT] = UNNAMED_FILE_SLOW,
		[MODULE_INTERRUPTED] = UNNAMED_FILE_INTERRUPTED,
	};
	static const enum unnamed_cause by_names[] = {
		[RUNTIME_NAMES_ABSENT] = UNNAMED_JIT_NO_MAP,
		[RUNTIME_NAMES_REFUSED] = UNNAMED_JIT_MAP_REFUSED,
		[RUNTIME_NAMES_READ] = UNNAMED_JIT_NOT_IN_MAP,
	};
	const struct backing *backing = binding_backing(binding);
	const struct module *module = binding_module(binding);

	if (!backing)
		return trace_process(trace)->was_silent ? UNNAMED_MAPPINGS_SLOW :
							  UNNAMED_NO_MAPPING;
	if (backing->is_file && !module)
		return UNNAMED_FILE_SLOW;
	if (backing->is_file && by_module[module_state(module)])
		return by_module[module_state(module)];
	if (!strcmp(backing->path, "[vdso]"))
		return UNNAMED_32_BIT;
	return by_names[sampled_process_names(trace->sampled).state];
}

/* With no index, an ELF address can't be told: the offset in the file is the nearest thing. */
static void name_by_address(struct profile *profile, const struct trace *trace,
			    const struct location *location, struct named_frames *frames)
{
	const struct backing *backing = location_backing(location);
	uint64_t address = location_address(location);
	struct frame frame = { .kind = backing ? FRAME_JIT : FRAME_NATIVE };

	frames->cause = cause_without_index(trace, location->binding);
	if (backing && frames->cause >= UNNAMED_FILE_GONE) {
		frame.kind = FRAME_NATIVE;
		frame.path = add_path(profile, backing->path);
		address += location_file_offset(location) - location_instruction(location);
	}
	if (frame.kind == FRAME_JIT)
		frame.note = profile_add_text(profile, cause_of_unnamed(frames->cause)->label);
	frame.name = add_address(profile, profile_string(profile, frame.path), address);
	frames->ids[frames->count++] = profile_add_frame(profile, &frame);
}

static const struct interpreter *find_interpreter(const struct symbolizer *symbolizer,
						  const struct trace *trace)
{
	return interpreter_set_find(symbolizer->interpreters, trace_process(trace),
				    sampled_process_target(trace->sampled)->layout);
}

const struct runtime *symbolizer_find_walked(const struct symbolizer *symbolizer,
					     const struct trace *trace)
{
	const struct interpreter *found = find_interpreter(symbolizer, trace);

	return found && found->finding.fault == RUNTIME_NO_FAULT ?
		       runtime_of_kind(found->finding.table.kind) :
		       NULL;
}

/* The runtime whose frames would stand for the process's JIT code, but for some lasting fault. */
static const struct runtime *find_unread_runtime(const struct symbolizer *symbolizer,
						 const struct trace *trace)
{
	const struct interpreter *found = find_interpreter(symbolizer, trace);
	const struct runtime *runtime = found && found->finding.fault != RUNTIME_NO_FAULT ?
						sampled_process_runtime(trace->sampled) :
						NULL;

	return runtime && runtime->interpreter && runtime->interpreter->frames != FRAMES_IN_LIST ?
		       runtime :
		       NULL;
}

void symbolizer_name_user(const struct symbolizer *symbolizer, struct profile *profile,
			  const struct trace *trace, const struct location *location,
			  struct named_frames *frames)
{
	uint64_t address = 0;
	const struct index *index = location_index(location, &address);
	struct index_symbol symbol;

	*frames = (struct named_frames){ 0 };
	if (location->frame & FRAME_RUN)
		frames->role.loop_of = runtime_of_kind(trace->runtime_kind);
	else if (location->binding && location_backing(location)->misdated)
		name_by_address(profile, trace, &(struct location){ NULL, location->frame },
				frames);
	else if (index && index_find_function(index, address, &symbol))
		name_from_index(symbolizer, profile, location, index, address, &symbol, frames);
	else if (name_from_runtime(profile, trace, location, frames))
		return;
	else if (index)
		name_from_index(symbolizer, profile, location, index, address, NULL, frames);
	else
		name_by_address(profile, trace, location, frames);
	frames->role.is_stripped = frames->cause == UNNAMED_STRIPPED;
	frames->role.is_jit =
		frames->cause == UNNAMED_JIT_NO_MAP || frames->cause == UNNAMED_JIT_MAP_REFUSED;
	if (frames->cause == UNNAMED_JIT_NO_MAP)
		frames->role.loop_of = find_unread_runtime(symbolizer, trace);
}
