#include "resolve/late/debug_finder.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/elf/indexer.h"
#include "resolve/module/debug_files.h"

#define PROGRESS_STEP (100 * MILLISECOND)

/* The best that has turned up for one build id. */
struct find {
	const char *build_id;
	int code_fd; /* a file that has the code, which tells more than a debug file alone */
	int debug_fd;
	struct elf_links debug;
	bool has_met_damage;
};

/* Gives -ENOEXEC for what is no ELF file. */
static int read_build_id(const char *path, struct elf_links *links)
{
	char magic[SELFMAG] = "";
	int fd = file_open_regular(path), err = -ENOEXEC;

	if (fd < 0)
		return fd == -EBADFD || fd == -ENOENT || fd == -ELOOP ? -ENOEXEC : fd;
	if (pread(fd, magic, SELFMAG, 0) < 0)
		err = -errno;
	else if (!memcmp(magic, ELFMAG, SELFMAG))
		err = indexer_read_links(fd, links);
	close(fd);
	return err;
}

static int add_file(struct debug_finder *finder, const FTSENT *entry)
{
	struct elf_links links = { 0 };
	char *file = NULL;
	int err = -entry->fts_errno;

	if (entry->fts_info == FTS_SL || (entry->fts_info == FTS_F && entry->fts_statp->st_size))
		err = read_build_id(entry->fts_path, &links);
	if (err || !links.build_id[0])
		return err == -ENOEXEC ? 0 : err;
	if (asprintf(&file, "%s%c%s", links.build_id, 0, entry->fts_path) < 0)
		return -ENOMEM;
	err = array_push(&finder->files, file);
	if (err)
		free(file);
	return err;
}

int debug_finder_add_folder(struct debug_finder *finder, const char *folder)
{
	uint64_t next_progress = clock_monotonic() + PROGRESS_STEP;
	size_t failures = 0;
	const FTSENT *entry;
	FTS *tree = access(folder, R_OK) ?
			    NULL :
			    fts_open((char *[]){ (char *)folder, NULL },
				     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

	if (!tree)
		return log_error(-errno,
				 "can't read %s: %s; give --debug-dir a folder of debug files",
				 folder, strerror(errno));
	while ((entry = fts_read(tree))) {
		int err = add_file(finder, entry);

		if (err && !failures++)
			log_warning("can't look for debug files in %s: %s", entry->fts_path,
				    strerror(-err));
		if (clock_monotonic() >= next_progress) {
			next_progress = clock_monotonic() + PROGRESS_STEP;
			log_progress("looking for debug files: %zu so far", finder->files.count);
		}
	}
	fts_close(tree);
	log_progress_clear();
	if (failures > 1)
		log_warning("%zu more files or folders in %s could not be read", failures - 1,
			    folder);
	return 0;
}

static unsigned int worth_of(const struct elf_links *links)
{
	return 2 * !!links->has_symtab + !!links->has_dwarf;
}

/* Takes the descriptor, which may be an error. */
static void consider(struct find *find, int fd)
{
	struct elf_links links;

	if (fd >= 0 && !indexer_read_links(fd, &links) && !strcmp(links.build_id, find->build_id)) {
		find->has_met_damage |= links.is_damaged;
		if (links.has_code && find->code_fd < 0)
			find->code_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (worth_of(&links) > worth_of(&find->debug)) {
			file_close(&find->debug_fd);
			find->debug_fd = fd;
			find->debug = links;
			return;
		}
	}
	file_close(&fd);
}

static bool is_enough(const struct debug_finder *finder, const struct find *find)
{
	return finder->lines ? find->debug.has_dwarf : find->debug.has_symtab;
}

static int download(struct debug_finder *finder, struct find *find, const char *path,
		    bool is_for_program)
{
	struct debuginfod_request request =
		debuginfod_request_of(&finder->servers, find->build_id, path);
	struct elf_links links;
	int fd;

	request.is_for_program = is_for_program;
	fd = debuginfod_download(&request, STDERR_FILENO, &links);
	debuginfod_note(&finder->servers, fd, path);
	consider(find, fd);
	return fd;
}

static struct find search(struct debug_finder *finder, const char *build_id, const char *path)
{
	struct find find = { build_id, .code_fd = -1, .debug_fd = -1 };
	int fds[DEBUG_FILES_MAX];

	array_for_each(file, &finder->files)
		if (!strcmp(*file, build_id))
			consider(&find, file_open_regular(*file + strlen(*file) + 1));
	if (!finder->debuginfod)
		return find;
	if (*path == '/')
		consider(&find, file_open_regular(path));
	for (size_t count = debug_files_by_id(build_id, fds); count--;)
		consider(&find, fds[count]);
	/* A server takes a program with symbols and no DWARF for no debug file. */
	if (!is_enough(finder, &find) && download(finder, &find, path, false) == -ENOENT &&
	    find.code_fd < 0)
		download(finder, &find, path, true);
	return find;
}

static void tell_flaws(const char *path, unsigned int flaws)
{
	if (flaws & INDEX_FLAW_DEBUG_DAMAGED)
		log_warning(
			"the debug file of %s is cut short, damaged or too large, so names may be missing: get it anew",
			path);
	else if (flaws & INDEX_FLAW_NO_LINES)
		log_warning(
			"the DWARF of %s is damaged, too large, or lacks its dwz file, so its frames get no lines: get its debug files anew",
			path);
}

struct index *debug_finder_index(struct debug_finder *finder, const char *build_id,
				 const char *path)
{
	struct find find = search(finder, build_id, path), alt = { .code_fd = -1, .debug_fd = -1 };
	struct index_inputs inputs = { .fd = find.code_fd < 0 ? find.debug_fd : find.code_fd,
				       .debug_fd = find.debug_fd,
				       .lines = finder->lines };
	struct index *index = NULL;
	int fd = -1, err;

	if (find.has_met_damage && find.debug_fd < 0)
		tell_flaws(path, INDEX_FLAW_DEBUG_DAMAGED);
	if (inputs.fd < 0)
		return NULL;
	if (inputs.lines && find.debug.has_dwarf && find.debug.alt_build_id[0]) {
		alt = search(finder, find.debug.alt_build_id, find.debug.alt_path);
		inputs.lines = alt.debug_fd >= 0;
		inputs.flaws = inputs.lines ? 0 : INDEX_FLAW_NO_LINES;
	}
	inputs.alt_fd = alt.debug_fd;
	log_progress("reading the debug file of %.40s", text_basename(path));
	fd = indexer_build(&inputs);
	log_progress_clear();
	err = fd < 0 ? fd : index_open(fd, &index);
	if (err && !indexer_blames_file(err))
		log_warning("can't read the debug file of %s: %s", path, strerror(-err));
	else
		tell_flaws(path, err ? INDEX_FLAW_DEBUG_DAMAGED : index_flaws(index));
	file_close(&fd);
	file_close(&find.code_fd);
	file_close(&find.debug_fd);
	file_close(&alt.code_fd);
	file_close(&alt.debug_fd);
	return index;
}

void debug_finder_free(struct debug_finder *finder)
{
	array_for_each(file, &finder->files)
		free(*file);
	array_free(&finder->files);
}
