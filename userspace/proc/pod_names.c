#include "proc/pod_names.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/reader.h"
#include "base/text.h"
#include "base/worker/memory_file.h"

/* It has a folder NAMESPACE_NAME_UID for each pod, from before the pod starts. */
#define LOG_FOLDER "/var/log/pods"

#define MAX_LISTING (16 * MIB)
#define TIMEOUT (2 * SECOND)
#define RETRY_PAUSE MINUTE

struct pod {
	uint64_t wanted_at, next_search;
	char name[NAME_MAX + 1];
};

static uint64_t key_of(const char *uid)
{
	return hash_bytes(uid, strlen(uid));
}

static int list_folders(const struct worker_message *request __attribute__((unused)),
			struct worker_message *reply)
{
	DIR *folder = opendir(LOG_FOLDER);
	struct buffer listing = { 0 };
	int fd;

	if (!folder)
		return -errno;
	for (const struct dirent *entry; listing.size < MAX_LISTING && (entry = readdir(folder));)
		buffer_append(&listing, entry->d_name, strlen(entry->d_name) + 1);
	closedir(folder);
	fd = listing.error ?: memory_file_of(listing.data, listing.size);
	buffer_free(&listing);
	if (fd >= 0)
		reply->fds[reply->fd_count++] = fd;
	return MIN(fd, 0);
}

static void take_folder(struct pod_names *names, const char *folder)
{
	const char *first = strchr(folder, '_'), *last = strrchr(folder, '_');
	struct pod *pod = first != last ? table_get(&names->pods, key_of(last + 1)) : NULL;

	if (pod && !pod->name[0])
		(void)text_format(pod->name, sizeof(pod->name), "%.*s/%.*s", (int)(first - folder),
				  folder, (int)(last - first - 1), first + 1);
}

static void take_listing(void *context, int status, struct worker_message *reply);

static void search(struct pod_names *names)
{
	struct worker_job job = { list_folders, take_listing, names, TIMEOUT, false };

	if (names->is_busy || !names->has_news || clock_monotonic() < names->paused_until)
		return;
	names->has_news = false;
	names->is_busy = !worker_submit(names->pool, &job, &(struct worker_message){ 0 });
}

static void take_listing(void *context, int status, struct worker_message *reply)
{
	struct pod_names *names = context;
	struct memory_file listing;

	names->is_busy = false;
	if (!status && !memory_file_map(reply->fds[0], &listing)) {
		for (struct reader folders = reader_of(listing.data, listing.size);
		     reader_left(&folders);)
			take_folder(names, reader_string(&folders));
		memory_file_unmap(&listing);
	}
	if (status == -ETIMEDOUT || status == -ECANCELED)
		names->paused_until = clock_monotonic() + RETRY_PAUSE;
	search(names);
}

void pod_names_want(struct pod_names *names, const char *uid)
{
	struct pod *pod = *uid ? table_get(&names->pods, key_of(uid)) : NULL;

	if (*uid && !pod) {
		pod = calloc(1, sizeof(*pod));
		if (pod && table_put(&names->pods, key_of(uid), pod)) {
			free(pod);
			return;
		}
	}
	if (!pod)
		return;
	pod->wanted_at = clock_monotonic();
	if (pod->name[0] || pod->wanted_at < pod->next_search)
		return;
	pod->next_search = pod->wanted_at + RETRY_PAUSE;
	names->has_news = true;
	search(names);
}

const char *pod_names_find(const struct pod_names *names, const char *uid)
{
	const struct pod *pod = *uid ? table_get(&names->pods, key_of(uid)) : NULL;

	return pod && pod->name[0] ? pod->name : uid;
}

static bool drop_if_unwanted(void *pod, void *time)
{
	if (((struct pod *)pod)->wanted_at >= *(uint64_t *)time)
		return false;
	free(pod);
	return true;
}

void pod_names_sweep(struct pod_names *names, uint64_t time)
{
	table_remove_if(&names->pods, drop_if_unwanted, &time);
}

void pod_names_free(struct pod_names *names)
{
	pod_names_sweep(names, NEVER);
	table_free(&names->pods);
}
