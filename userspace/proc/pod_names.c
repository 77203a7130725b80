#include "proc/pod_names.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/worker/memory_file.h"

/* It has a folder NAMESPACE_NAME_UID for each pod, from before the pod starts. */
#define PODS_FOLDER "/var/log/pods"

/* It has a link POD_NAMESPACE_NAME-ID.log for each container, from just after that starts. */
#define CONTAINERS_FOLDER "/var/log/containers"
#define LINK_ENDING ".log"

/* The kubelet cuts the id where the link's name would be too long. */
#define TELLING_DIGITS 16

#define MAX_LISTING (16 * MIB)
#define TIMEOUT (2 * SECOND)
#define FIRST_PAUSE (100 * MILLISECOND)
#define RETRY_PAUSE MINUTE

/* A pod or a container. */
struct entry {
	uint64_t first_wanted, wanted_at, next_search;
	char name[NAME_MAX + 1];
};

static uint64_t key_of_pod(const char *uid)
{
	return hash_bytes(uid, strlen(uid));
}

/* Not that of a pod with the same text. */
static uint64_t key_of_container(const char *id)
{
	return ~hash_bytes(id, strnlen(id, TELLING_DIGITS));
}

static void list_folder(const char *path, struct buffer *listing)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; listing->size < MAX_LISTING && (entry = readdir(folder));)
		buffer_append(listing, entry->d_name, strlen(entry->d_name) + 1);
	closedir(folder);
}

static int list_folders(const struct worker_message *request __attribute__((unused)),
			struct worker_message *reply)
{
	struct buffer listing = { 0 };
	int fd;

	list_folder(PODS_FOLDER, &listing);
	list_folder(CONTAINERS_FOLDER, &listing);
	fd = listing.error ?: listing.size ? memory_file_of(listing.data, listing.size) : -ENOENT;
	buffer_free(&listing);
	if (fd >= 0)
		reply->fds[reply->fd_count++] = fd;
	return MIN(fd, 0);
}

static void take_name(struct pod_names *names, const char *file)
{
	const char *first = strchr(file, '_'), *last = strrchr(file, '_');
	const char *dash = last && text_ends_with(file, LINK_ENDING) ? strrchr(last, '-') : NULL;
	struct entry *entry;

	if (!last || first == last)
		return;
	entry = table_get(&names->entries,
			  dash ? key_of_container(dash + 1) : key_of_pod(last + 1));
	if (!entry || entry->name[0])
		return;
	if (dash)
		(void)text_format(entry->name, sizeof(entry->name), "%.*s", (int)(dash - last - 1),
				  last + 1);
	else
		(void)text_format(entry->name, sizeof(entry->name), "%.*s/%.*s",
				  (int)(first - file), file, (int)(last - first - 1), first + 1);
}

void pod_names_take(struct pod_names *names, struct reader files)
{
	while (reader_left(&files))
		take_name(names, reader_string(&files));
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
		pod_names_take(names, reader_of(listing.data, listing.size));
		memory_file_unmap(&listing);
	}
	if (status == -ETIMEDOUT || status == -ECANCELED)
		names->paused_until = clock_monotonic() + RETRY_PAUSE;
	search(names);
}

static void want(struct pod_names *names, uint64_t key)
{
	struct entry *entry = table_get(&names->entries, key);
	uint64_t now = clock_monotonic(), pause;

	if (!entry) {
		entry = calloc(1, sizeof(*entry));
		if (!entry || table_put(&names->entries, key, entry)) {
			free(entry);
			return;
		}
		entry->first_wanted = now;
	}
	entry->wanted_at = now;
	if (entry->name[0] || now < entry->next_search)
		return;
	/* Those that have long had no name, such as the pods' sandboxes, share one search. */
	pause = MAX(now - entry->first_wanted, FIRST_PAUSE);
	entry->next_search = now + (pause < RETRY_PAUSE ? pause : RETRY_PAUSE - now % RETRY_PAUSE);
	names->has_news = true;
}

void pod_names_want(struct pod_names *names, const char *uid, const char *container)
{
	if (!*uid)
		return;
	want(names, key_of_pod(uid));
	if (*container)
		want(names, key_of_container(container));
	search(names);
}

const char *pod_names_find(const struct pod_names *names, const char *uid)
{
	const struct entry *pod = *uid ? table_get(&names->entries, key_of_pod(uid)) : NULL;

	return pod && pod->name[0] ? pod->name : uid;
}

const char *pod_names_find_container(const struct pod_names *names, const char *id)
{
	const struct entry *entry = *id ? table_get(&names->entries, key_of_container(id)) : NULL;

	return entry ? entry->name : "";
}

static bool drop_if_unwanted(void *entry, void *time)
{
	if (((struct entry *)entry)->wanted_at >= *(uint64_t *)time)
		return false;
	free(entry);
	return true;
}

void pod_names_sweep(struct pod_names *names, uint64_t time)
{
	table_remove_if(&names->entries, drop_if_unwanted, &time);
}

void pod_names_free(struct pod_names *names)
{
	pod_names_sweep(names, NEVER);
	table_free(&names->entries);
}
