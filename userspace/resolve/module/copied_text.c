#include "resolve/module/copied_text.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "resolve/module/module_private.h"

#define MAX_SEGMENTS 64
#define HUGE_PAGE (2 * MIB)

/* The file is not known beforehand, so at the gate the thread stands for its device. */
#define DEVICE_OF_THREAD(tid) (~(dev_t)(tid))

struct request {
	pid_t tid;
	uint64_t start, end;
};

struct found_file {
	struct map_entry file;
	uint64_t bias;
	char path[PATH_MAX];
};

struct comparison {
	const struct request *copy;
	struct found_file *original;
	int fd;
	size_t count;
	Elf64_Phdr segments[MAX_SEGMENTS];
};

static int take_file_above(void *context, const struct map_entry *entry)
{
	const struct comparison *comparison = context;
	struct found_file *original = comparison->original;

	if (entry->end <= comparison->copy->start)
		return 0;
	if (entry->start >= comparison->copy->end || !entry->file_above ||
	    entry->file_above->inode == entry->inode ||
	    text_format(original->path, sizeof(original->path), "%s", entry->file_above->path))
		return -EILSEQ;
	original->file = *entry->file_above;
	return 1;
}

static int read_segments(struct comparison *comparison)
{
	Elf64_Ehdr header;
	ssize_t size;

	if (pread(comparison->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS)
		return -EILSEQ;
	comparison->count = header.e_phnum;
	size = (ssize_t)(header.e_phnum * sizeof(Elf64_Phdr));
	return pread(comparison->fd, comparison->segments, size, (off_t)header.e_phoff) == size ?
		       0 :
		       -EILSEQ;
}

static int compare_bytes(const struct comparison *comparison, uint64_t start, uint64_t end,
			 uint64_t offset)
{
	static char in_memory[64 * KIB], in_file[sizeof(in_memory)];

	for (size_t size; start < end; start += size, offset += size) {
		struct iovec here, there;
		ssize_t got;

		size = MIN(end - start, sizeof(in_memory));
		here = (struct iovec){ in_memory, size };
		there = (struct iovec){ (void *)(uintptr_t)start, size };
		got = process_vm_readv(comparison->copy->tid, &here, 1, &there, 1, 0);
		if (got < 0 && errno == ESRCH)
			return -ESRCH;
		if (got != (ssize_t)size ||
		    pread(comparison->fd, in_file, size, (off_t)offset) != got ||
		    memcmp(in_memory, in_file, size) != 0)
			return -EILSEQ;
	}
	return 0;
}

/* The copy must lie within the file's place, and equal all of the file's code that it covers. */
static int compare_at(const struct comparison *comparison, uint64_t bias)
{
	const struct request *copy = comparison->copy;
	uint64_t low = UINT64_MAX, high = 0;
	int err = -EILSEQ;

	for (size_t i = 0; i < comparison->count; i++) {
		const Elf64_Phdr *segment = &comparison->segments[i];
		uint64_t place = bias + segment->p_vaddr, start = MAX(copy->start, place);
		uint64_t end = MIN(copy->end, place + segment->p_filesz);

		if (segment->p_type != PT_LOAD)
			continue;
		low = MIN(low, place);
		high = MAX(high, place + segment->p_memsz);
		if (!(segment->p_flags & PF_X) || start >= end)
			continue;
		err = compare_bytes(comparison, start, end, segment->p_offset + start - place);
		if (err)
			return err;
	}
	return copy->start + HUGE_PAGE > low && copy->end < high + HUGE_PAGE ? err : -EILSEQ;
}

/* Two segments can share the page at which the neighbour starts, so each is tried. */
static int find_bias(const struct comparison *comparison)
{
	struct found_file *original = comparison->original;
	uint64_t offset = original->file.offset;
	int err = -EILSEQ;

	for (size_t i = 0; err == -EILSEQ && i < comparison->count; i++) {
		const Elf64_Phdr *segment = &comparison->segments[i];

		if (segment->p_type != PT_LOAD || offset + getpagesize() <= segment->p_offset ||
		    offset >= segment->p_offset + segment->p_filesz)
			continue;
		original->bias =
			original->file.start - offset - segment->p_vaddr + segment->p_offset;
		err = compare_at(comparison, original->bias);
	}
	return err;
}

static int compare_with_file(const struct worker_message *request, struct worker_message *reply)
{
	struct comparison comparison = { .copy = request->data, .original = reply->data };
	struct found_file *original = comparison.original;
	int err = proc_maps_read(comparison.copy->tid, take_file_above, &comparison);
	struct module_source source;
	struct module_file file;

	if (!err || err == -ENOENT)
		return -ESRCH;
	original->file.path = original->path;
	source = module_source_of(&original->file, clock_monotonic(), comparison.copy->tid);
	if (err > 0)
		err = module_file_find(&file, &source);
	if (err)
		return module_failure_of(err)->retry == MODULE_RETRY_NEVER ? -EILSEQ : err;
	comparison.fd = file.fd;
	err = file.is_elf ? read_segments(&comparison) : -EILSEQ;
	if (!err)
		err = find_bias(&comparison);
	module_file_close(&file);
	reply->size = sizeof(*original);
	return err;
}

struct search {
	struct module_set *set;
	struct request request;
	struct device_turn turn;
	void (*done)(void *context, int err, const struct map_entry *file, uint64_t bias);
	void *context;
};

static void fail_search(void *context, int err)
{
	struct search *search = context;

	search->done(search->context, err, NULL, 0);
	free(search);
}

static void finish_search(void *context, int status, struct worker_message *reply)
{
	struct found_file *original = reply->data;
	struct search *search = context;

	device_gate_leave(&search->set->gate, &search->turn, status, reply);
	if (status) {
		fail_search(search, status);
		return;
	}
	original->file.path = original->path;
	search->done(search->context, 0, &original->file, original->bias);
	free(search);
}

static int start_search(void *context)
{
	struct search *search = context;
	struct worker_job job = { compare_with_file, finish_search, search, MODULE_LIGHT_TIMEOUT,
				  false };
	struct worker_message message = { .data = &search->request,
					  .size = sizeof(search->request) };

	return worker_submit(search->set->pool, &job, &message);
}

void copied_text_find(struct module_set *set, pid_t tid, const struct map_entry *copy,
		      void (*done)(void *context, int err, const struct map_entry *file,
				   uint64_t bias),
		      void *context)
{
	struct search *search = malloc(sizeof(*search));

	if (!search) {
		done(context, -ENOMEM, NULL, 0);
		return;
	}
	*search = (struct search){ .set = set,
				   .request = { tid, copy->start, copy->end },
				   .turn = { .device = DEVICE_OF_THREAD(tid),
					     .start = start_search,
					     .fail = fail_search,
					     .context = search },
				   .done = done,
				   .context = context };
	device_gate_enter(&set->gate, &search->turn);
}
