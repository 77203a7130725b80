#include "sample_files.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "binary/elf/indexer.h"

/* Criterion runs each test in a process of its own. */
static char folder[] = "/tmp/cprof-test-XXXXXX";
static struct buffer output;
static struct index *last_index;

void sample_folder_enter(void)
{
	umask(022);
	cr_assert(mkdtemp(folder) && !chmod(folder, 0755) && !chdir(folder));
	cr_assert(!setenv("LC_ALL", "C", 1) && !setenv("HOME", folder, 1));
	cr_assert(!unsetenv("SUDO_UID") && !unsetenv("DEBUGINFOD_URLS"));
}

void sample_folder_leave(void)
{
	sample_run("rm -rf %s", folder);
	buffer_free(&output);
	index_close(last_index);
}

char *sample_run(const char *format, ...)
{
	va_list args;
	char *command;
	FILE *pipe;

	va_start(args, format);
	cr_assert_geq(vasprintf(&command, format, args), 0);
	va_end(args);
	pipe = popen(command, "r"); /* NOLINT(cert-env33-c) */
	buffer_resize(&output, 0);
	cr_assert(pipe && !file_read_fd(fileno(pipe), GIB, &output));
	cr_assert_eq(pclose(pipe), 0, "failed: %s", command);
	free(command);
	return output.data;
}

void sample_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	cr_assert(fd >= 0 && !file_write_all(fd, text, strlen(text)) && !close(fd));
}

uint64_t sample_address(const char *path, const char *symbol)
{
	return strtoull(sample_run("nm %s | grep ' %s$'", path, symbol), NULL, 16);
}

const struct index *sample_index(const char *path, const char *debug, bool lines)
{
	struct index_inputs inputs = { .fd = open(path, O_RDONLY),
				       .debug_fd = debug ? open(debug, O_RDONLY) : -1,
				       .alt_fd = -1,
				       .lines = lines };
	int fd = indexer_build(&inputs);

	cr_assert_geq(fd, 0, "%s: %s", path, strerror(-fd));
	index_close(last_index);
	cr_assert_eq(index_open(fd, &last_index), 0);
	close(fd);
	file_close(&inputs.fd);
	file_close(&inputs.debug_fd);
	return last_index;
}

const char *sample_name_at(const struct index *index, uint64_t address)
{
	struct index_symbol symbol;

	return index_find_function(index, address, &symbol) ? symbol.name : "?";
}
