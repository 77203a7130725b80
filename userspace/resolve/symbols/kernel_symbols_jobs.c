#include "resolve/symbols/kernel_symbols_jobs.h"

#include <errno.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker/cache_dir.h"
#include "resolve/symbols/kallsyms.h"

#define KALLSYMS "/proc/kallsyms"
#define CACHE_NAME "kallsyms"
#define MAX_BPF_FUNCTIONS 256 /* in one program: the verifier's limit */

/* Reads on to the next line that tells of code. The line lasts until the next call. */
static bool next_code_line(FILE *text, char (*room)[KIB], struct kallsyms_line *line)
{
	while (fgets(*room, sizeof(*room), text))
		if (kallsyms_parse_line(*room, line) && line->is_code)
			return true;
	return false;
}

/* The first address of code, which takes a page or a few to find. 0 if it is hidden. */
static uint64_t first_address(FILE *text)
{
	struct kallsyms_line line;
	char room[KIB];

	return next_code_line(text, &room, &line) ? line.address : 0;
}

/* A module that is built and loaded again may keep its size and place, but not its inode. */
static uint64_t mix_module(uint64_t key, const struct kallsyms_module *module)
{
	char path[sizeof("/sys/module/") + sizeof(module->name)];
	struct stat status;

	if (!text_format(path, sizeof(path), "/sys/module/%s", module->name) &&
	    !stat(path, &status))
		key = hash_mix(key, status.st_ino);
	return checksum_add(key, module, sizeof(*module));
}

/* A file that the kernel lacks or withholds reads as empty. Any other failure may pass. */
static int read_if_offered(const char *path, struct buffer *text)
{
	int err = file_read(path, 16 * MIB, text);

	return err == -ENOENT || err == -EACCES || err == -EPERM ? 0 : err;
}

/* Folds this boot and its modules into the key. */
static int survey(uint64_t *key, kallsyms_modules *modules)
{
	struct buffer boot = { 0 }, list = { 0 };
	int err = read_if_offered("/proc/sys/kernel/random/boot_id", &boot);

	/* With no boot id, no other run may take this table for its own. */
	*key = boot.size ? checksum_add(*key, boot.data, boot.size) : hash_word(*key);
	if (!err)
		err = read_if_offered("/proc/modules", &list);
	if (!err)
		err = kallsyms_parse_modules(list.data, modules);
	array_for_each(module, modules)
		*key = mix_module(*key, module);
	buffer_free(&boot);
	buffer_free(&list);
	return err;
}

static int open_cached(const char *cache_dir, uint64_t key)
{
	int fd = cache_dir_open_file(cache_dir, CACHE_NAME);
	struct memory_file table = { 0 };

	if (fd >= 0 && (memory_file_map(fd, &table) || !kallsyms_is_valid(&table, key)))
		file_close(&fd);
	memory_file_unmap(&table);
	return fd;
}

static int make_table(FILE *text, const kallsyms_modules *modules, uint64_t key,
		      const char *cache_dir)
{
	struct buffer table = { 0 };
	int err = fseek(text, 0, SEEK_SET) ? -errno : kallsyms_build(text, modules, key, &table);
	int fd = err ? err : memory_file_of(table.data, table.size), cached;

	buffer_free(&table);
	if (fd < 0 || cache_dir_publish(cache_dir, CACHE_NAME, fd))
		return fd;
	/* The kernel can drop the pages of a file, and not those of a memfd. */
	cached = open_cached(cache_dir, key);
	if (cached < 0)
		return fd;
	close(fd);
	return cached;
}

static int reply_with(struct worker_message *reply, int fd)
{
	if (fd < 0)
		return fd;
	reply->fds[reply->fd_count++] = fd;
	return 0;
}

int kernel_symbols_job_table(const struct worker_message *request, struct worker_message *reply)
{
	const struct kernel_table_request *wanted = request->data;
	const char *cache_dir = wanted->cache_dir[0] ? wanted->cache_dir : NULL;
	struct kernel_table_reply *answer = reply->data;
	kallsyms_modules modules = { 0 };
	FILE *text = fopen(KALLSYMS, "re");
	uint64_t key;
	int err;

	if (!text)
		return -errno;
	key = first_address(text);
	if (ferror(text))
		err = -errno;
	else
		err = key ? survey(&key, &modules) : -EACCES;
	*answer = (struct kernel_table_reply){ key, clock_monotonic() };
	reply->size = sizeof(*answer);
	if (!err && key != wanted->known_key) {
		int fd = open_cached(cache_dir, key);

		err = reply_with(reply, fd >= 0 ? fd : make_table(text, &modules, key, cache_dir));
	}
	array_free(&modules);
	(void)fclose(text);
	return err;
}

struct bpf_function {
	uint64_t start;
	uint32_t size;
};

typedef ARRAY(struct bpf_function) bpf_functions;

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int list_functions_of(uint32_t id, bpf_functions *functions)
{
	uint64_t starts[MAX_BPF_FUNCTIONS] = { 0 };
	uint32_t sizes[MAX_BPF_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = MAX_BPF_FUNCTIONS,
				      .jited_ksyms = (uintptr_t)starts,
				      .nr_jited_func_lens = MAX_BPF_FUNCTIONS,
				      .jited_func_lens = (uintptr_t)sizes };
	union bpf_attr attr;
	int fd, err = 0;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	fd = call_bpf(BPF_PROG_GET_FD_BY_ID, &attr);
	if (fd < 0) /* It may have been unloaded since. */
		return errno == ENOENT || errno == EPERM || errno == EACCES ? 0 : -errno;
	attr.info.bpf_fd = fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	if (!call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr))
		for (size_t i = 0; !err && i < MAX_BPF_FUNCTIONS && starts[i]; i++)
			err = array_push(functions, (struct bpf_function){ starts[i], sizes[i] });
	close(fd);
	return err;
}

static int compare_functions(const void *a, const void *b)
{
	return COMPARE(((const struct bpf_function *)a)->start,
		       ((const struct bpf_function *)b)->start);
}

/* kallsyms does not tell where a program ends, and nameless seccomp filters lie between them. */
static int list_functions(bpf_functions *functions)
{
	union bpf_attr attr;
	int err = 0;

	memset(&attr, 0, sizeof(attr));
	for (; !err && !call_bpf(BPF_PROG_GET_NEXT_ID, &attr); attr.start_id = attr.next_id)
		err = list_functions_of(attr.next_id, functions);
	array_sort(functions, compare_functions);
	return err;
}

static void write_function(struct buffer *out, const struct bpf_function *function,
			   const char *name)
{
	buffer_append(out, &function->start, sizeof(function->start));
	buffer_append(out, &function->size, sizeof(function->size));
	buffer_append(out, name, strlen(name) + 1);
}

static int write_named_functions(struct buffer *out, const bpf_functions *functions)
{
	FILE *text = fopen(KALLSYMS, "re");
	struct kallsyms_line line;
	char room[KIB];
	int err;

	if (!text)
		return -errno;
	while (functions->count && next_code_line(text, &room, &line)) {
		struct bpf_function key = { .start = line.address };
		const struct bpf_function *function = bsearch(
			&key, functions->items, functions->count, sizeof(key), compare_functions);

		if (function)
			write_function(out, function, line.name);
	}
	err = ferror(text) ? -errno : 0;
	(void)fclose(text);
	return err;
}

int kernel_symbols_job_programs(const struct worker_message *request, struct worker_message *reply)
{
	bool with_names = *(const bool *)request->data;
	bpf_functions functions = { 0 };
	struct buffer out = { 0 };
	int err = list_functions(&functions);

	if (!with_names)
		array_for_each(function, &functions)
			write_function(&out, function, "");
	else if (!err)
		err = write_named_functions(&out, &functions);
	if (!err)
		err = out.error ? out.error : reply_with(reply, memory_file_of(out.data, out.size));
	array_free(&functions);
	buffer_free(&out);
	return err;
}
