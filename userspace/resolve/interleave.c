#include "resolve/interleave.h"

#include <errno.h>
#include <string.h>

#include "resolve/causes.h"

/* A larger step between two stack pointers leads to another stack. */
#define MAX_NATIVE_FRAME_SIZE (16 * MIB)

/* A frame pointer leads to the one before and a return address, with which its frame ends. */
#define FRAME_RECORD_SIZE 16

/* What decides a frame's name. */
struct frame_key {
	const struct sampled_process *sampled;
	const struct runtime_function *function;
	uint32_t position, fault;
	uint64_t address; /* of its code, if the process has a perf map and that may name it */
};

static bool has_map(const struct sampled_process *sampled)
{
	return sampled_process_names(sampled).state == RUNTIME_NAMES_READ;
}

static void spell(const struct runtime_interpreter *interpreter, const struct frame_key *key,
		  struct buffer *out)
{
	struct runtime_context context = { sampled_process_folder(key->sampled),
					   has_map(key->sampled) ? "" : NULL };
	struct runtime_symbol symbol;
	char *mapped = NULL;

	if (key->address && sampled_process_find_name(key->sampled, key->address, &symbol))
		context.mapped = mapped = strndup(symbol.name, symbol.name_size);
	interpreter->spell(key->function, &context, out);
	free(mapped);
}

static uint32_t name_frame(const struct interleaver *interleaver, const struct frame_key *key)
{
	const struct runtime_interpreter *interpreter = interleaver->runtime->interpreter;
	struct profile *profile = interleaver->profile;
	struct frame frame = { .kind = FRAME_PYTHON + interpreter->kind };
	const struct runtime_function *function = key->function;
	struct buffer name = { 0 }, source = { 0 };

	if (function) {
		spell(interpreter, key, &name);
		if (function->facts.is_stub)
			frame.kind = FRAME_JIT;
		else if (interleaver->symbolizer->lines)
			frame.line = interpreter->find_line(function, key->position);
		if (interpreter->append_source && !function->facts.is_stub)
			interpreter->append_source(function, &source);
		else if (frame.line)
			buffer_append_string(&source, function->texts[FUNCTION_SOURCE]);
		if (source.size && !source.error)
			frame.source = profile_add_text(profile, source.data);
	} else {
		buffer_printf(&name, "[%s]", runtime_kind_name(interpreter->kind));
		frame.note = profile_add_text(profile, cause_of_runtime_fault(key->fault)->label);
	}
	frame.name = profile_add_text(profile, name.error ? "?" : name.data);
	buffer_free(&name);
	buffer_free(&source);
	return profile_add_frame(profile, &frame);
}

static int insert(struct interleaver *interleaver, size_t depth, const struct frame_key *key,
		  uint64_t value)
{
	uint32_t id;
	int added = intern_add(&interleaver->keys, key, sizeof(*key), &id);

	if (added < 0 || (added && array_push(&interleaver->frames, name_frame(interleaver, key))))
		return -ENOMEM;
	interleaver->quality->frames[key->function ? NAMED : UNNAMED_RUNTIME] += value;
	if (interleaver->fault == RUNTIME_NO_FAULT)
		interleaver->fault = key->fault;
	return array_push(&interleaver->insertions,
			  (struct insertion){ depth, interleaver->frames.items[id] });
}

/* The first loop from a depth outwards, or the number of frames. */
static size_t next_loop(const struct interleaver *interleaver, size_t depth)
{
	while (depth < interleaver->roles.count && !interleaver->roles.items[depth].loop_of)
		depth++;
	return depth;
}

static size_t count_loops(const struct interleaver *interleaver)
{
	size_t count = 0;

	array_for_each(role, &interleaver->roles)
		count += role->loop_of != NULL;
	return count;
}

/* Each loop runs at least one function, so each gets a frame with no name. */
static int insert_missing(struct interleaver *interleaver, const struct trace *trace, size_t start,
			  enum runtime_fault fault, uint64_t value)
{
	int err = 0;

	for (size_t depth = next_loop(interleaver, start); !err && depth < interleaver->roles.count;
	     depth = next_loop(interleaver, depth + 1)) {
		interleaver->runtime = interleaver->roles.items[depth].loop_of;
		if (!(interleaver->symbolizer->runtimes >> interleaver->runtime->interpreter->kind &
		      1))
			continue;
		if (fault == RUNTIME_NO_FAULT)
			fault = interleaver->runtime->interpreter->frames == FRAMES_IN_LIST ? RUNTIME_NO_THREAD :
									  RUNTIME_NEW_CODE;
		if (fault == RUNTIME_NOT_WALKED)
			fault = interpreter_set_explain(
				interleaver->symbolizer->interpreters, trace_process(trace),
				sampled_process_target(trace->sampled)->layout,
				location_backing(&trace->frames.items[depth]));
		err = insert(interleaver, depth, &(struct frame_key){ .fault = fault }, value);
	}
	return err;
}

/*
 * A compiler moves the loop's rare paths into a piece of their own, which has no name in a stripped
 * file. It starts with the loop's frame already made, as no function does.
 */
static bool is_piece_of(const struct location *piece, const struct location *loop)
{
	uint64_t address = 0, unused, start;
	const struct index *index = location_index(piece, &address);
	struct location first = *piece;
	struct index_symbol symbol;

	if (!index || index != location_index(loop, &unused) ||
	    index_find_function(index, address, &symbol) ||
	    !index_find_entry(index, address, &start))
		return false;
	first.frame = (location_instruction(piece) - (address - start)) | FRAME_EXACT;
	return !memcmp(location_rule(&first), location_rule(loop), sizeof(struct unwind_rule));
}

static void find_loop_pieces(struct interleaver *interleaver, const struct trace *trace)
{
	const struct location *outermost = NULL;

	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++)
		if (interleaver->roles.items[depth].loop_of)
			outermost = &trace->frames.items[depth];
	for (size_t depth = trace->kernel_depth; outermost && depth < trace->frames.count; depth++)
		if (is_piece_of(&trace->frames.items[depth], outermost))
			interleaver->roles.items[depth].loop_of = interleaver->runtime;
}

/*
 * Where functions have a loop to themselves, and no address in it, they are paired in order. Gives
 * the depth to begin at, or returns false if there are too few loops. One loop too many is the
 * innermost, which is about to take up its function or has just left it.
 */
static bool pair_by_count(struct interleaver *interleaver, const struct trace *trace, size_t *start)
{
	size_t loops, needed = 0;

	for (size_t i = 0; i < trace->runtime->depth; i++)
		needed += trace->runtime->frames[i].anchor == ANCHOR_UNKNOWN;
	if (!needed)
		return true;
	find_loop_pieces(interleaver, trace);
	loops = count_loops(interleaver);
	if (trace->end == STACK_COMPLETE && loops == needed + 1)
		*start = next_loop(interleaver, *start) + 1;
	return trace->end != STACK_COMPLETE || loops >= needed;
}

/* The native frame, from `start` outwards, that holds an anchor; or else the next loop. */
static size_t find_host(const struct interleaver *interleaver, const struct trace *trace,
			size_t start, uint32_t anchor)
{
	const uint32_t *pointers = trace->stack_pointers.items;
	size_t count = trace->runtime->code_size ?
			       0 :
			       MIN(trace->stack_pointers.count, trace_user_depth(trace));

	for (size_t i = start - trace->kernel_depth; anchor > ANCHOR_UNKNOWN && i + 1 < count;
	     i++) {
		uint32_t size = pointers[i + 1] - pointers[i];

		if (anchor - pointers[i] < size && size < MAX_NATIVE_FRAME_SIZE)
			return trace->kernel_depth + i;
	}
	return next_loop(interleaver, start);
}

static bool is_stub(const struct runtime_place *place)
{
	return place->function && place->function->facts.is_stub;
}

static struct frame_key key_of(const struct trace *trace, const struct runtime_place *place,
			       bool is_mapped)
{
	uint32_t pc = is_stub(place) ? place->position : place->anchor & 1 ? 0 : place->anchor;

	return (struct frame_key){ trace->sampled, place->function, is_stub(place) ? 0 : place->position,
				   place->fault,
				   is_mapped && pc ? trace->runtime->code_start + pc : 0 };
}

static int mark_too_deep(struct interleaver *interleaver, const struct trace *trace, size_t depth)
{
	interleaver->fault = RUNTIME_TOO_DEEP;
	/* With no native frame left, the root has that marker anyway. */
	if (depth == trace->frames.count && trace->end != STACK_COMPLETE)
		return 0;
	return array_push(&interleaver->insertions,
			  (struct insertion){ depth, profile_add_marker(interleaver->profile,
									PROFILE_TRUNCATED) });
}

static int insert_frames(struct interleaver *interleaver, const struct trace *trace, size_t start,
			 uint64_t value)
{
	const struct runtime_stack *stack = trace->runtime;
	bool is_mapped = stack->code_size && has_map(trace->sampled);
	size_t host = start;
	int err = 0;

	for (size_t first = 0, last = 0; !err && last < stack->depth; last++) {
		if (!(stack->frames[last].anchor & 1) && last + 1 < stack->depth)
			continue;
		host = find_host(interleaver, trace, start, stack->frames[last].anchor);
		start = MIN(host + 1, trace->frames.count);
		for (; !err && first <= last; first++) {
			struct frame_key key = key_of(trace, &stack->frames[first], is_mapped);

			err = insert(interleaver, host, &key, value);
		}
	}
	if (err || trace->runtime_fault != RUNTIME_TOO_DEEP)
		return err ? err :
			     insert_missing(interleaver, trace, start,
					    stack->code_size ? RUNTIME_NEW_CODE : RUNTIME_ELSEWHERE,
					    value);
	return mark_too_deep(interleaver, trace, host);
}

static bool is_exact(const struct trace *trace, size_t depth)
{
	return trace->frames.items[depth].frame & FRAME_EXACT;
}

/*
 * The native frame, from `start` outwards, that an anchor stands for. Gives the number of frames if
 * it lies beyond them, and more than that if it is a frame that has ended and was found by mistake.
 */
static size_t find_own_frame(const struct interleaver *interleaver, const struct trace *trace, size_t start, uint32_t anchor)
{
	const uint32_t *pointers = trace->stack_pointers.items;
	size_t count = MIN(trace->stack_pointers.count, trace_user_depth(trace));
	bool is_at_sp = anchor & ANCHOR_AT_SP;
	uint32_t wanted = anchor / 8 * 8 + (is_at_sp ? 0 : FRAME_RECORD_SIZE);
	uint32_t guessed = trace->runtime->guessed_sp;

	for (size_t i = start - trace->kernel_depth; i + !is_at_sp < count; i++)
		if (pointers[i + !is_at_sp] == wanted)
			return trace->kernel_depth + i;
	if (!count || trace->end == STACK_COMPLETE || (int32_t)(wanted - pointers[count - 1]) < 0 ||
	    (guessed && (int32_t)(wanted - guessed) > 0))
		return SIZE_MAX;
	/* Nothing tells where the last native frame ends. */
	return trace->frames.count - (start + 1 < trace->frames.count &&
				      interleaver->roles.items[trace->frames.count - 1].is_jit);
}

/* Puts a frame with no name in the place of each function's that the walk has not told of. */
static int replace_missing(struct interleaver *interleaver, const struct trace *trace, size_t start,
			   size_t end, uint64_t value)
{
	enum runtime_fault fault = trace->runtime_fault;
	int err = 0;

	/* A whole walk knows all of the runtime's code, so what is left is some other compiler's. */
	bool knows_code = fault == RUNTIME_NO_FAULT && !trace->was_deferred;

	if (fault == RUNTIME_NO_FAULT)
		fault = knows_code ? RUNTIME_UNREADABLE : RUNTIME_NEW_CODE;
	for (size_t depth = start; !err && depth < end; depth++) {
		struct native_role *role = &interleaver->roles.items[depth];

		if (role->is_replaced ||
		    (role->is_jit ? knows_code : !role->loop_of || is_exact(trace, depth)))
			continue;
		role->is_replaced = true;
		if (fault != RUNTIME_TOO_DEEP)
			err = insert(interleaver, depth, &(struct frame_key){ .fault = fault }, value);
	}
	return err;
}

/* If not, the native frame is of code that they have called, and that has made no frame. */
static bool is_their_own(const struct interleaver *interleaver, const struct trace *trace,
			 size_t depth, const struct runtime_place *outermost)
{
	const struct native_role *role = &interleaver->roles.items[depth];

	if (outermost->anchor & ANCHOR_AT_SP)
		return true;
	if (!is_exact(trace, depth))
		return role->is_jit || role->is_stripped || role->loop_of;
	return role->is_jit && !role->is_replaced && is_stub(outermost);
}

/* Beyond the frames that BPF has walked, it knows a stub only by a number that any frame may hold. */
static bool is_false_stub(const struct interleaver *interleaver, const struct trace *trace,
			  size_t depth, const struct runtime_place *place)
{
	return is_stub(place) && trace->was_deferred &&
	       (depth == trace->frames.count || !interleaver->roles.items[depth].is_jit);
}

/* For functions that have native frames of their own. They take the place of those. */
static int replace_frames(struct interleaver *interleaver, const struct trace *trace, uint64_t value)
{
	const struct runtime_stack *stack = trace->runtime;
	size_t start = trace->kernel_depth, count = trace->frames.count, place = start;
	int err = 0;

	for (size_t first = 0, last = 0; !err && stack && last < stack->depth; last++) {
		const struct runtime_place *outermost = &stack->frames[last];
		size_t host;

		if (!outermost->anchor)
			continue;
		host = find_own_frame(interleaver, trace, start, outermost->anchor);
		if (host == SIZE_MAX || is_false_stub(interleaver, trace, host, outermost)) {
			first = last + 1;
			continue;
		}
		err = replace_missing(interleaver, trace, start, host, value);
		start = place = host;
		if (host < count && is_their_own(interleaver, trace, host, outermost))
			interleaver->roles.items[host].is_replaced = true;
		else if (host < count && (++place, !err))
			err = replace_missing(interleaver, trace, host, place, value);
		for (; !err && first <= last; first++) {
			struct frame_key key = key_of(trace, &stack->frames[first], false);

			err = insert(interleaver, place, &key, value);
		}
	}
	if (trace->runtime_fault == RUNTIME_NO_CODE)
		interleaver->fault = RUNTIME_NO_CODE;
	if (!err && trace->runtime_fault == RUNTIME_TOO_DEEP)
		err = mark_too_deep(interleaver, trace, place);
	return err ?: replace_missing(interleaver, trace, start, count, value);
}

/* The trace's runtime, if that has frames of their own and is read. */
static const struct runtime *find_replacer(const struct interleaver *interleaver,
					   const struct trace *trace)
{
	const struct runtime *runtime =
		trace->runtime_fault == RUNTIME_NOT_WALKED ?
			symbolizer_find_walked(interleaver->symbolizer, trace) :
			runtime_of_kind(trace->runtime_kind);

	return runtime && runtime->interpreter->frames == FRAMES_OF_THEIR_OWN ? runtime : NULL;
}

int interleave(struct interleaver *interleaver, const struct trace *trace, uint64_t value)
{
	const struct runtime_stack *stack = trace->runtime;
	size_t start = trace->kernel_depth;

	interleaver->insertions.count = 0;
	interleaver->fault = RUNTIME_NO_FAULT;
	array_for_each(role, &interleaver->roles)
		if (role->is_mapped ||
		    (role->loop_of && role->loop_of->interpreter->frames == FRAMES_OF_THEIR_OWN && has_map(trace->sampled)))
			return 0;
	interleaver->runtime = find_replacer(interleaver, trace);
	if (interleaver->runtime)
		return has_map(trace->sampled) ? 0 : replace_frames(interleaver, trace, value);
	if (!stack || !stack->depth || stack->guessed_sp)
		return insert_missing(interleaver, trace, start, trace->runtime_fault, value);
	interleaver->runtime = runtime_of_kind(stack->kind);
	if (!pair_by_count(interleaver, trace, &start))
		return insert_missing(interleaver, trace, start, RUNTIME_UNPLACED, value);
	return insert_frames(interleaver, trace, start, value);
}

void interleaver_free(struct interleaver *interleaver)
{
	intern_free(&interleaver->keys);
	array_free(&interleaver->frames);
	array_free(&interleaver->roles);
	array_free(&interleaver->insertions);
}
