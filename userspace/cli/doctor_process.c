#include "cli/doctor_process.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/doctor_interpreter.h"
#include "cli/doctor_runtime.h"
#include "proc/proc_file.h"
#include "proc/proc_maps.h"
#include "resolve/causes.h"
#include "resolve/module/copied_text.h"

#define NONE "none"
#define TABLE_ROW "  %-26s %-24s %s"
#define FULL_NAMES \
	(INDEX_NAMES_SYMTAB | INDEX_NAMES_DEBUG_FILE | INDEX_NAMES_MINI_DEBUG | INDEX_NAMES_GO)

struct mapped_file {
	struct module_source source; /* owns its path */
	struct module *module;
};

struct patient {
	pid_t pid, tid; /* the latter is a thread that is alive */
	ARRAY(struct mapped_file) files;
	ARRAY(struct map_entry) code; /* the mappings of files, whose paths are not kept */
	ARRAY(struct map_entry) copies; /* perhaps, of a file's text */
	const struct runtime *runtime;
	bool has_jit_code;
};

static int note_file(struct patient *patient, const struct map_entry *entry)
{
	struct module_source source = module_source_of(entry, clock_monotonic(), patient->tid);

	/* Not only the first, which may be a second copy of some code, far from the file's data. */
	if (entry->inode && array_push(&patient->code, *entry))
		return -ENOMEM;
	array_for_each(file, &patient->files)
		if (file->source.device == entry->device && file->source.inode == entry->inode)
			return 0;
	if (array_reserve(&patient->files, patient->files.count + 1))
		return -ENOMEM;
	source.path = strdup(entry->path);
	if (!source.path)
		return -ENOMEM;
	patient->files.items[patient->files.count++] = (struct mapped_file){ .source = source };
	return 0;
}

static int note_mapping(void *context, const struct map_entry *entry)
{
	const struct runtime *runtime = runtime_of_path(entry->path);
	struct patient *patient = context;

	if (runtime && (!patient->runtime || runtime->has_no_map))
		patient->runtime = runtime;
	if (entry->is_amid_file)
		return array_push(&patient->copies,
				  (struct map_entry){ .start = entry->start, .end = entry->end });
	if (map_entry_is_file(entry))
		return note_file(patient, entry);
	patient->has_jit_code |= !entry->path[0] || text_starts_with(entry->path, "[anon");
	return 0;
}

static void note_original(void *context, int err, const struct map_entry *file,
			  uint64_t bias __attribute__((unused)))
{
	struct patient *patient = context;

	patient->has_jit_code |= err || note_file(patient, file);
}

/* A main thread that has exited lists no mappings, so each thread is asked in turn. */
static int list_files(struct patient *patient)
{
	const struct dirent *task;
	char path[32];
	int err = text_format(path, sizeof(path), "/proc/%d/task", patient->pid);
	DIR *tasks = err ? NULL : opendir(path);

	if (!tasks)
		return err ? err : -errno;
	while (!err && !patient->files.count && (task = readdir(tasks))) {
		patient->tid = (pid_t)strtol(task->d_name, NULL, 10);
		if (patient->tid)
			err = proc_maps_read(patient->tid, note_mapping, patient);
	}
	closedir(tasks);
	return err;
}

static void keep_module(void *context, struct module *module)
{
	struct mapped_file *file = context;

	file->module = module;
}

static const struct index *index_of(const struct mapped_file *file)
{
	return file->module ? module_index(file->module) : NULL;
}

/* Returns whether it has unwind rows. */
static bool print_file(struct doctor_sheet *sheet, const struct mapped_file *file)
{
	struct buffer names = {}, rows = {};
	bool has_rows;

	if (index_of(file)) {
		index_describe_names(index_of(file), &names);
		index_describe_rows(index_of(file), &rows);
	}
	doctor_sheet_line(sheet, TABLE_ROW, names.size ? names.data : NONE,
			  rows.size ? rows.data : NONE, file->source.path);
	has_rows = rows.size && strcmp(rows.data, NONE) != 0;
	buffer_free(&names);
	buffer_free(&rows);
	return has_rows;
}

static void judge_unread(struct doctor_sheet *sheet, const struct mapped_file *file)
{
	const struct module_failure *failure =
		file->module ? module_failure(file->module) : module_failure_of(-ENOMEM);

	doctor_sheet_finding(sheet, VERDICT_WARNING, "names", failure->cure, "%s %s",
			     file->source.path, failure->problem);
}

static void judge_flaws(struct doctor_sheet *sheet, const struct mapped_file *file)
{
	static const struct {
		enum index_flaw flaw;
		const char *problem, *cure;
	} flaws[] = {
		{ INDEX_FLAW_DAMAGED, "is damaged in part", "install it again" },
		{ INDEX_FLAW_DEBUG_MISMATCH, "has a debug file of another build",
		  "install the debug symbols of exactly this version" },
		{ INDEX_FLAW_DEBUG_DAMAGED, "has a damaged debug file",
		  "install its debug symbols again" },
		{ INDEX_FLAW_DEBUG_DISTRUSTED, "has a debug file that is not trusted",
		  "give that the same owner, and let nobody else write to it" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++)
		if (index_flaws(index_of(file)) & flaws[i].flaw)
			doctor_sheet_finding(sheet, VERDICT_WARNING, "names", flaws[i].cure,
					     "%s %s", file->source.path, flaws[i].problem);
}

static void judge_files(struct doctor_sheet *sheet, struct patient *patient)
{
	size_t stripped = 0, without_rows = 0;
	struct buffer cure = {};

	doctor_sheet_line(sheet, TABLE_ROW, "NAMES FROM", "UNWIND ROWS FROM", "FILE");
	array_for_each(file, &patient->files) {
		bool has_rows = print_file(sheet, file);

		if (index_of(file) && file->source.inode) {
			stripped += !(index_name_sources(index_of(file)) & FULL_NAMES);
			without_rows += !has_rows;
		}
	}
	buffer_append_byte(&sheet->text, '\n');
	array_for_each(file, &patient->files)
		(index_of(file) ? judge_flaws : judge_unread)(sheet, file);
	buffer_append_string(&cure, "install their debug symbols (PACKAGE-dbgsym, or libc6-dbg)");
	cause_append_download(&cure);
	if (stripped)
		doctor_sheet_finding(
			sheet, VERDICT_WARNING, "names", cure.data,
			"stripped files (%zu): functions that they do not export show as FILE@0xSTART",
			stripped);
	buffer_free(&cure);
	if (without_rows)
		doctor_sheet_finding(
			sheet, VERDICT_WARNING, "stacks",
			"build them with -fasynchronous-unwind-tables or -fno-omit-frame-pointer",
			"files with no unwind rows (%zu): stacks through them need frame pointers",
			without_rows);
}

static int examine_files(struct doctor_sheet *sheet, struct patient *patient)
{
	struct module_set *modules;
	struct worker_pool *pool;
	int err = worker_pool_start(&pool);

	if (err)
		return err;
	modules = module_set_new(pool, &(struct module_config){});
	if (modules) {
		array_for_each(copy, &patient->copies)
			copied_text_find(modules, patient->tid, copy, note_original, patient);
		worker_pool_wait(pool);
		array_for_each(file, &patient->files)
			module_set_find(modules, &file->source, keep_module, file);
		worker_pool_wait(pool);
		judge_files(sheet, patient);
	}
	worker_pool_stop(pool);
	if (!modules)
		return -ENOMEM;
	array_for_each(file, &patient->files)
		module_drop(file->module);
	module_set_free(modules);
	return 0;
}

static int examine_runtime(struct doctor_sheet *sheet, const struct patient *patient)
{
	int is_read = doctor_interpreter_examine(sheet, patient->tid, patient->code.items,
						 patient->code.count, patient->runtime);
	const struct runtime_interpreter *interpreter =
		patient->runtime ? patient->runtime->interpreter : NULL;

	/* Of the runtimes that are read, only one whose functions are native frames yields to a
	 * map. */
	if (is_read < 0 ||
	    (is_read && (!interpreter || interpreter->frames != FRAMES_OF_THEIR_OWN)) ||
	    (!patient->runtime && !patient->has_jit_code))
		return MIN(is_read, 0);
	return doctor_runtime_examine(sheet, patient->pid, patient->tid, patient->runtime, is_read);
}

static void print_title(struct doctor_sheet *sheet, pid_t pid)
{
	struct buffer comm = {};
	bool known = !proc_file_read(pid, "comm", KIB, &comm) && comm.size;

	buffer_append_byte(&sheet->text, '\n');
	doctor_sheet_line(sheet, "Process %d (%.*s):", pid, known ? (int)comm.size - 1 : 1,
			  known ? comm.data : "?");
	buffer_free(&comm);
}

int doctor_process_examine(struct doctor_sheet *sheet, pid_t pid)
{
	struct patient patient = { .pid = pid };
	int err = list_files(&patient);

	print_title(sheet, pid);
	if (err == -EACCES || err == -EPERM) {
		doctor_sheet_finding(sheet, VERDICT_UNKNOWN, "files", "run cprof with sudo",
				     "may not read /proc/%d/maps", pid);
		err = 0;
	} else if (!err && !patient.files.count) {
		doctor_sheet_finding(sheet, VERDICT_OK, "files", NULL,
				     "none: it is a kernel thread, or has exited");
	} else if (!err) {
		err = examine_files(sheet, &patient);
	}
	if (!err && patient.files.count)
		err = examine_runtime(sheet, &patient);
	array_for_each(file, &patient.files)
		free((char *)file->source.path);
	array_free(&patient.files);
	array_free(&patient.code);
	array_free(&patient.copies);
	if (err)
		return log_error(err, "can't examine process %d: %s; try again while it runs", pid,
				 strerror(-err));
	return 0;
}
