#include "resolve/interleaver.h"

#include <errno.h>
#include <string.h>

#include "resolve/causes.h"

/* What decides a frame's name. */
struct frame_key {
	const struct runtime *runtime;
	const struct sampled_process *sampled;
	const struct runtime_function *function;
	uint32_t position, fault;
	uint64_t address; /* of its code, if the process has a perf map and that may name it */
};

static void spell(const struct runtime_interpreter *interpreter, const struct frame_key *key,
		  struct buffer *out)
{
	struct runtime_context context = { sampled_process_folder(key->sampled),
					   sampled_process_has_names(key->sampled) ? "" : NULL };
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

int interleaver_add(struct interleaver *interleaver, const struct trace *trace, size_t depth,
		    const struct runtime_place *place, uint64_t value)
{
	uint32_t pc = runtime_place_is_stub(place) ? place->position :
		      place->anchor & 1		   ? 0 :
						     place->anchor;
	bool is_mapped =
		pc && trace->runtime->code_size && sampled_process_has_names(trace->sampled);
	struct frame_key key = {
		interleaver->runtime, trace->sampled,
		place->function,      runtime_place_is_stub(place) ? 0 : place->position,
		place->fault,	      is_mapped ? trace->runtime->code_start + pc : 0
	};

	return insert(interleaver, depth, &key, value);
}

int interleaver_add_missing(struct interleaver *interleaver, size_t depth, enum runtime_fault fault,
			    uint64_t value)
{
	struct frame_key key = { .runtime = interleaver->runtime, .fault = fault };

	return insert(interleaver, depth, &key, value);
}

int interleaver_mark_too_deep(struct interleaver *interleaver, const struct trace *trace,
			      size_t depth)
{
	interleaver->fault = RUNTIME_TOO_DEEP;
	/* With no native frame left, the root has that marker anyway. */
	if (depth == trace->frames.count && trace->end != STACK_COMPLETE)
		return 0;
	return array_push(&interleaver->insertions,
			  (struct insertion){ depth, profile_add_marker(interleaver->profile,
									PROFILE_TRUNCATED) });
}

void interleaver_free(struct interleaver *interleaver)
{
	intern_free(&interleaver->keys);
	array_free(&interleaver->frames);
	array_free(&interleaver->roles);
	array_free(&interleaver->insertions);
}
