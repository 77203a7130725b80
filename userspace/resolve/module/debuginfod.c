#include "resolve/module/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker/sandbox.h"
#include "binary/elf/indexer.h"

/* Seconds for the first bytes, as text. Less once a server has failed to send them. */
#define PATIENCE "20"
#define SHORT_PATIENCE "2"
#define MOST_TIMEOUTS 3

#define OLD_CACHE "/.debuginfod_client_cache"
#define PROGRESS_STEP (100 * MILLISECOND)

/* In the child. */
static struct {
	const char *name;
	const char *(*url_of)(void *client);
	uint64_t deadline, next_progress, room;
	bool is_too_large;
} transfer;

struct debuginfod_request debuginfod_request_of(const struct debuginfod_servers *servers,
						const char *build_id, const char *path)
{
	struct debuginfod_request request = { .servers = *servers };

	(void)text_format(request.build_id, sizeof(request.build_id), "%s", build_id);
	(void)text_format(request.name, sizeof(request.name), "%.*s", NAME_MAX,
			  text_basename(path));
	return request;
}

/* Until a server answers, the numbers are no bytes. Returns whether to give up. */
static int show_progress(void *client, long done, long size)
{
	uint64_t now = clock_monotonic();

	/* The library sets no limit on connecting, and would take giving up for a missing file. */
	if (!transfer.url_of(client) && now > transfer.deadline)
		_exit(ETIME);
	if (!transfer.url_of(client)) {
		log_progress("asking for the debug file of %.40s", transfer.name);
		return false;
	}
	if (!transfer.next_progress)
		log_info("downloading the debug file of %s", transfer.name);
	if (now >= transfer.next_progress) {
		transfer.next_progress = now + PROGRESS_STEP;
		log_progress(size > 0 ? "%.1f of %.1f MiB" : "%.1f MiB", (double)done / MIB,
			     (double)size / MIB);
	}
	transfer.is_too_large |= (uint64_t)MAX(MAX(done, size), 0) > transfer.room;
	return transfer.is_too_large;
}

/* Where the library will put the file, as debuginfod-client-config(7) has it. */
static int find_place(const struct debuginfod_request *request, char path[PATH_MAX])
{
	const char *home = getenv("HOME") ?: "", *base = getenv("DEBUGINFOD_CACHE_PATH"),
		   *cache = "";

	if (!base && !text_format(path, PATH_MAX, "%s" OLD_CACHE, home) && !access(path, F_OK)) {
		base = home;
		cache = OLD_CACHE;
	} else if (!base) {
		base = getenv("XDG_CACHE_HOME") ?: home;
		cache = base == home ? "/.cache/debuginfod_client" : "/debuginfod_client";
	}
	return text_format(path, PATH_MAX, "%s%s/%s/%s", base, cache, request->build_id,
			   request->is_for_program ? "executable" : "debuginfo");
}

/* Root acts as the owner of the cache, which sudo -E leaves that of the user. */
static bool prepare_for_cache(const char *path, pid_t parent)
{
	struct stat status = { 0 };
	char folder[PATH_MAX];
	struct statvfs disk;

	memcpy(folder, path, strlen(path) + 1);
	while (stat(folder, &status) && strrchr(folder, '/') > folder)
		*strrchr(folder, '/') = 0;
	transfer.room = statvfs(folder, &disk) ? UINT64_MAX : disk.f_bavail * disk.f_frsize / 2;
	return sandbox_drop_privileges(status.st_uid, status.st_gid) &&
	       !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL) &&
	       getppid() == parent;
}

static int ask_library(const struct debuginfod_request *request)
{
	/* A static program can't safely load the libraries of another glibc. */
	void *library = getauxval(AT_BASE) ? dlopen("libdebuginfod.so.1", RTLD_NOW) : NULL, *client;
	int (*find)(void *client, const char *id, int size, char **path);
	void (*set_progress)(void *client, int (*show)(void *, long, long));
	void *(*begin)(void);
	long patience;
	int fd;

	if (!library)
		return -ELIBACC;
	begin = dlsym(library, "debuginfod_begin");
	set_progress = dlsym(library, "debuginfod_set_progressfn");
	transfer.url_of = dlsym(library, "debuginfod_get_url");
	find = dlsym(library, request->is_for_program ? "debuginfod_find_executable" :
							"debuginfod_find_debuginfo");
	if (!begin || !set_progress || !transfer.url_of || !find)
		return -ELIBACC;
	if (setenv("DEBUGINFOD_TIMEOUT", request->servers.timeouts ? SHORT_PATIENCE : PATIENCE,
		   request->servers.timeouts > 0) ||
	    setenv("DEBUGINFOD_RETRY_LIMIT", "0", false))
		return -ENOMEM;
	patience = strtol(getenv("DEBUGINFOD_TIMEOUT") ?: "", NULL, 10);
	transfer.deadline =
		patience > 0 ? clock_monotonic() + MIN(patience, INT_MAX) * SECOND : NEVER;
	transfer.name = request->name;
	client = begin();
	if (!client)
		return -ENOMEM;
	set_progress(client, show_progress);
	fd = find(client, request->build_id, 0, NULL);
	log_progress_clear();
	/* To the library, a transfer that breaks off is a missing file. */
	if (fd == -ENOENT && transfer.next_progress)
		return transfer.is_too_large ? -EFBIG : -EPIPE;
	return fd;
}

/* Takes the descriptor, and returns it if it is the file that was asked for. */
static int check(int fd, const struct debuginfod_request *request, struct elf_links *links)
{
	int err = indexer_read_links(fd, links);

	if (!err && !strcmp(links->build_id, request->build_id) && !links->is_damaged &&
	    (request->is_for_program || !links->has_code || links->has_symtab || links->has_dwarf))
		return fd;
	close(fd);
	return !err || indexer_blames_file(err) ? -EBADMSG : err;
}

/* To the library, a cache that it can't make is a missing file. It makes the last folder itself. */
static int make_cache(const char *path)
{
	char folder[PATH_MAX];

	memcpy(folder, path, strlen(path) + 1);
	*strrchr(folder, '/') = 0;
	for (char *end = folder; (end = strchr(end + 1, '/')); *end = '/') {
		*end = 0;
		if (access(folder, F_OK) && mkdir(folder, 0700) && errno != EEXIST)
			return -errno;
	}
	return 0;
}

static int run_child(const struct debuginfod_request *request, const char *path)
{
	int fd = make_cache(path) ?: ask_library(request);

	if (fd >= 0)
		fd = check(fd, request, &(struct elf_links){ 0 });
	/* Or the cache would go on giving the same answer, whatever the servers have. */
	if (fd == -EBADMSG || fd == -EFBIG || fd == -EPIPE)
		unlink(path);
	return MIN(fd, 0);
}

int debuginfod_download(const struct debuginfod_request *request, int log_fd,
			struct elf_links *links)
{
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";
	pid_t parent = getpid(), child;
	char path[PATH_MAX];
	int status, fd;

	if (!urls[strspn(urls, " ")])
		return -ENOSYS;
	if (request->servers.timeouts >= MOST_TIMEOUTS)
		return -ETIME;
	if (find_place(request, path))
		return -ENAMETOOLONG;
	child = fork();
	if (!child) {
		bool is_ready = dup2(log_fd, STDERR_FILENO) >= 0 &&
				!close_range(STDERR_FILENO + 1, ~0U, 0) &&
				prepare_for_cache(path, parent);

		_exit(is_ready ? -run_child(request, path) : ECHILD);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -errno;
	if (!WIFEXITED(status) || WEXITSTATUS(status))
		return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
	fd = file_open_regular(path);
	return fd < 0 ? fd : check(fd, request, links);
}

static const char *explain(int err)
{
	switch (-err) {
	case ETIME:
	case ETIMEDOUT:
		return "a server was too slow; try again, or raise DEBUGINFOD_TIMEOUT, in seconds";
	case EBADMSG:
		return "a server sent what is no debug file, is cut short, or is of another build; check DEBUGINFOD_URLS";
	case EACCES:
	case EROFS:
		return "debuginfod's cache can't be written; set DEBUGINFOD_CACHE_PATH";
	case EPIPE:
		return "the server broke off; try again";
	case EFBIG:
		return "it is above DEBUGINFOD_MAXSIZE, or would take over half of the free disk; set DEBUGINFOD_CACHE_PATH";
	case ELIBACC:
		return getauxval(AT_BASE) ?
			       "libdebuginfod is missing; install libdebuginfod1 or elfutils-debuginfod-client" :
			       "a static cprof can't download; fill the cache with debuginfod-find, or use --debug-dir";
	default:
		return NULL;
	}
}

void debuginfod_note(struct debuginfod_servers *servers, int err, const char *path)
{
	servers->timeouts += err == -ETIME || err == -ETIMEDOUT;
	if (err >= 0 || err == -ENOENT || err == -ECANCELED ||
	    (err == servers->last_told && err != -EBADMSG && err != -EFBIG && err != -EPIPE))
		return;
	servers->last_told = err;
	if (err == -ENOSYS)
		log_warning(
			"nothing is downloaded, as DEBUGINFOD_URLS names no server: put DEBUGINFOD_URLS=%s right before cprof, and so after sudo",
			debuginfod_usual_server());
	else if (explain(err))
		log_warning("can't download the debug file of %s: %s", path, explain(err));
	else
		log_warning(
			"can't download the debug file of %s: %s; check the servers in DEBUGINFOD_URLS, and that the disk has room",
			path, strerror(-err));
}

const char *debuginfod_usual_server(void)
{
	static const char *const servers[][2] = {
		{ "debian", "https://debuginfod.debian.net" },
		{ "ubuntu", "https://debuginfod.ubuntu.com" },
		{ "fedora", "https://debuginfod.fedoraproject.org" },
		{ "centos", "https://debuginfod.centos.org" },
		{ "opensuse", "https://debuginfod.opensuse.org" },
		{ "arch", "https://debuginfod.archlinux.org" },
	};
	const char *server = "https://debuginfod.elfutils.org", *id = NULL;
	struct buffer release = { 0 };

	buffer_append_byte(&release, '\n');
	if (!file_read("/etc/os-release", 64 * KIB, &release))
		id = strstr(release.data, "\nID=");
	for (size_t i = 0; id && i < ARRAY_SIZE(servers); i++)
		if (text_starts_with(id + strspn(id, "\nID=\""), servers[i][0]))
			server = servers[i][1];
	buffer_free(&release);
	return server;
}
