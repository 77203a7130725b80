/*
 * Recognizes V8, and finds its layout. node exports constants for debuggers, but each release
 * lacks some. Those follow from their neighbours, as long as these lie where they always have.
 */
#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "resolve/runtime/v8.h"

#define VERSION(major, minor) (100 * (major) + (minor))
#define OLDEST VERSION(10, 2)
#define FUNCTION_TYPES 16 /* a plain function's, and those of classes and built-in constructors */

/* The sizes of bytecodes are not exported, but lie within so many bytes after a constant that is.
 */
#define SIZES_NEIGHBOUR "_ZN2v88Function19kLineOffsetNotFoundE"
#define SIZES_REACH (2 * MIB)
#define SIZES_STEP (64 * KIB)

struct constants {
	const struct remote_file *file;
	bool is_sound;
};

/* What the walk takes for granted. */
static const struct {
	const char *name;
	int value;
} facts[] = {
	{ "SmiShiftSize", 31 },
	{ "HeapObjectTag", 1 },
	{ "FirstNonstringType", V8_FIRST_NON_STRING },
	{ "StringRepresentationMask", V8_STRING_FORM },
	{ "OneByteStringTag", V8_ONE_BYTE },
	{ "ConsStringTag", V8_JOINED },
	{ "ExternalStringTag", V8_EXTERNAL },
	{ "SlicedStringTag", V8_SLICED },
	{ "ThinStringTag", V8_THIN },
	{ "CodeKindFieldMask", 15 },
	{ "CodeKindFieldShift", 0 },
	{ "off_fp_context", -V8_CONTEXT_SLOT },
	{ "off_fp_function", -V8_FUNCTION_SLOT },
	{ "off_fp_bytecode_array", -V8_BYTECODE_SLOT },
	{ "off_fp_bytecode_offset", -V8_OFFSET_SLOT },
	{ "scopeinfo_idx_ncontextlocals", V8_SCOPE_LOCALS / 8 - 1 },
	{ "class_Map__instance_type__uint16_t", V8_MAP_TYPE },
	{ "class_FixedArray__data__uintptr_t", V8_ARRAY_DATA },
	{ "class_String__length__int32_t", V8_STRING_LENGTH },
	{ "class_SeqOneByteString__chars__char", V8_STRING_DATA },
	{ "class_ConsString__second__String", V8_STRING_MORE },
	{ "class_SlicedString__offset__SMI", V8_STRING_MORE },
	{ "class_Script__source__Object", V8_SCRIPT_SOURCE },
	{ "class_Script__name__Object", V8_SCRIPT_NAME },
	{ "class_Script__line_ends__Object", V8_SCRIPT_ID - 8 },
	{ "class_Script__eval_from_position__SMI", V8_SCRIPT_ID + 16 },
};

static int read_symbol(const struct remote_file *file, const char *name, int otherwise)
{
	uint64_t address = remote_file_find(file, name);

	if (address)
		remote_read(file->remote, &otherwise, sizeof(otherwise), address);
	return otherwise;
}

static int optional(const struct constants *constants, const char *name, int otherwise)
{
	char symbol[REMOTE_SYMBOL_SIZE];

	(void)text_format(symbol, sizeof(symbol), "v8dbg_%s", name);
	return read_symbol(constants->file, symbol, otherwise);
}

/* A type, or an offset in an object. The walk reads up to that, so it must be small. */
static uint16_t bounded(struct constants *constants, int value, int limit)
{
	constants->is_sound &= value > 0 && value < limit;
	return value;
}

static uint16_t type(struct constants *constants, const char *name, int otherwise)
{
	return bounded(constants, optional(constants, name, otherwise), UINT16_MAX);
}

static uint16_t offset(struct constants *constants, const char *name, int otherwise)
{
	return bounded(constants, optional(constants, name, otherwise), 256);
}

static void find_types(struct constants *all, struct v8_types *types)
{
	types->first_function = type(all, "type_JSFunction__JS_FUNCTION_TYPE", 0);
	types->last_function =
		type(all, "LastJSFunctionType", types->first_function + FUNCTION_TYPES - 1);
	types->shared = type(all, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", 0);
	types->script = type(all, "type_Script__SCRIPT_TYPE", 0);
	types->debug_info = type(all, "type_DebugInfo__DEBUG_INFO_TYPE", 0);
	types->scope = type(all, "type_ScopeInfo__SCOPE_INFO_TYPE", 0);
	types->bytecode = type(all, "type_BytecodeArray__BYTECODE_ARRAY_TYPE", 0);
	types->code = type(all, "type_Code__CODE_TYPE", 0);
	types->instructions =
		type(all, "type_InstructionStream__INSTRUCTION_STREAM_TYPE", types->code);
	types->bytes = type(all, "type_ByteArray__BYTE_ARRAY_TYPE", 0);
	types->own_bytes =
		type(all, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", types->bytes);
}

/* A SharedFunctionInfo has a name, a scope and a script, then 8 bytes of numbers, flags and id. */
static void find_functions(struct constants *all, struct v8_layout *layout)
{
	int flags = offset(all, "class_SharedFunctionInfo__flags__int", 0);
	bool has_lazy_list =
		optional(all, "class_Script__compiled_lazy_function_positions__Object", 0) ||
		optional(all, "class_Script__compiled_lazy_function_positions__Tagged_Object_", 0);

	layout->shared = offset(all, "class_JSFunction__shared__SharedFunctionInfo", 0);
	layout->literal_id = flags + 4;
	layout->script = bounded(all, flags - 16, 256);
	layout->name = bounded(all, flags - 32, 256);
	layout->url = V8_SCRIPT_ID + (has_lazy_list ? 48 : 40);
	layout->local_names = 8 + 8 * offset(all, "scopeinfo_idx_first_vars", 0);
	layout->bytecodes = offset(all, "class_BytecodeArray__data__uintptr_t", 0);
	layout->bytecode_positions =
		8 + offset(all, "class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_", 24);
	all->is_sound &=
		offset(all, "class_SharedFunctionInfo__length__uint16_t", 0) == flags - 8 &&
		offset(all, "class_SharedFunctionInfo__script__Tagged_HeapObject_",
		       optional(all, "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
				0)) == layout->script;
}

/* An element of DeoptimizationData. Releases that don't tell have it at the place given. */
static uint16_t element(struct constants *all, const char *name, int otherwise)
{
	return V8_ARRAY_DATA + 8 * bounded(all, optional(all, name, otherwise), 32);
}

/* Code has its data and its positions first, then a pointer or two, and then its numbers. */
static void find_code(struct constants *all, struct v8_layout *layout, int version)
{
	bool is_apart = layout->types.instructions != layout->types.code;
	int wrapper = optional(all, "class_Code__wrapper__Tagged_CodeWrapper_", 0);
	int unoptimized = offset(all, "CodeKindInterpretedFunction", 0);

	layout->instructions =
		offset(all,
		       is_apart ? "class_InstructionStream__instruction_start__uintptr_t" :
				  "class_Code__instruction_start__uintptr_t",
		       0);
	layout->code_data = bounded(all, wrapper ? MAX(wrapper, 0) - 16 : 16, 256);
	layout->code_positions = layout->code_data + 8;
	layout->code_start =
		is_apart ? offset(all, "class_Code__instruction_start__Address", 40) : 0;
	layout->code_flags = offset(all, "class_Code__flags__uint32_t", wrapper ? 0 : 48);
	layout->code_size = offset(all, "class_Code__instruction_size__int", wrapper ? 0 : 56);
	layout->literals = element(all, "DeoptimizationDataLiteralArrayIndex", 2);
	layout->optimization_id = element(all, "DeoptimizationDataOptimizationIdIndex", 5);
	layout->optimized = layout->optimization_id + 8;
	layout->inlined = element(all, "DeoptimizationDataInliningPositionsIndex", 7);
	layout->baseline_kind = offset(all, "CodeKindBaseline", 0);
	/* The kinds of WebAssembly's wrappers lie between these two. */
	layout->regexp_kind = bounded(all, unoptimized - (version < VERSION(12, 0) ? 7 : 6), 16);
	layout->wasm_frame = offset(all, "frametype_WasmFrame", UINT8_MAX);
	layout->safepoint_count = version < VERSION(13, 0) ? 0 : 4;
	layout->position_flags = version < VERSION(13, 7) ? 1 : 2;
	all->is_sound &=
		layout->inlined == layout->optimized + 8 && layout->literals < layout->inlined &&
		layout->baseline_kind == unoptimized + 1 && (wrapper || version < VERSION(12, 0));
}

/*
 * There is a table for each scale of operands, and each begins with the same few bytecodes. Without
 * them, baseline code has no lines.
 */
static void find_bytecode_sizes(const struct remote_file *file, uint64_t root,
				struct v8_layout *layout)
{
	static const char single[] = "\1\1\1\1\1\2\3\4\5\5\6", wide[] = "\1\1\1\1\1\3\5\7\11\7\11";
	uint64_t start =
		remote_file_find(file, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE") ?:
			remote_file_find(file, SIZES_NEIGHBOUR);
	struct remote remote = *file->remote;
	char bytes[SIZES_STEP + KIB];

	for (uint64_t at = start; start && at < start + SIZES_REACH; at += SIZES_STEP) {
		const char *first, *second;

		if (!remote_read(&remote, bytes, sizeof(bytes), at))
			return;
		first = memmem(bytes, SIZES_STEP + strlen(single), single, strlen(single));
		second = first ? memmem(first, UINT8_MAX + strlen(wide), wide, strlen(wide)) : NULL;
		if (second) {
			layout->bytecode_sizes = (__s32)(at + (first - bytes) - root);
			layout->bytecode_count = second - first;
			return;
		}
	}
}

/* While the file is only half mapped, its constants are wrong. Relocation comes after that. */
static bool is_relocated(const struct remote_file *file)
{
	uint64_t text = file->start,
		 pointer = remote_file_find(file, "_ZN2v88internal7Version15version_string_E");

	if (pointer)
		remote_read(file->remote, &text, sizeof(text), pointer);
	return text >= file->start && text < file->end;
}

bool v8_recognize(const struct remote_file *file, struct runtime_finding *finding)
{
	struct constants all = { file, true };
	struct v8_layout *layout = &finding->table.v8;
	uint16_t major, minor;

	finding->root = remote_file_find(file, "v8dbg_SmiTag");
	if (!finding->root)
		return false;
	if (!is_relocated(file))
		file->remote->error = file->remote->error ?: -EFAULT;
	major = read_symbol(file, "_ZN2v88internal7Version6major_E", 0);
	minor = read_symbol(file, "_ZN2v88internal7Version6minor_E", 0);
	(void)text_format(finding->version, sizeof(finding->version), "with V8 %u.%u", major,
			  minor);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		all.is_sound &= optional(&all, facts[i].name, ~facts[i].value) == facts[i].value;
	find_types(&all, &layout->types);
	find_functions(&all, layout);
	find_code(&all, layout, VERSION(major, minor));
	if (optional(&all, "TaggedSize", 8) != 8)
		finding->fault = RUNTIME_COMPRESSED;
	else if (VERSION(major, minor) < OLDEST || !all.is_sound)
		finding->fault = RUNTIME_UNKNOWN_VERSION;
	else
		finding->fault = RUNTIME_NO_FAULT;
	if (finding->fault == RUNTIME_NO_FAULT)
		find_bytecode_sizes(file, finding->root, layout);
	return true;
}
