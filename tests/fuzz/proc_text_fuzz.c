/* The input is /proc/PID/maps, stat and status at once, a cgroup's path and a command line. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "proc/address_space.h"
#include "proc/cgroup_labels.h"
#include "proc/command_line.h"
#include "proc/proc_file.h"

static int map_and_find(void *context, const struct map_entry *entry)
{
	struct address_space **space = context;
	const struct mapping *mapping;
	uint64_t start, end;

	if ((entry->offset & 1 ? address_space_map : address_space_confirm)(space, entry, 1) < 0)
		abort();
	mapping = address_space_find(*space, entry->end - 1, NEVER);
	if (!mapping || mapping->backing->entry.inode != entry->inode)
		abort();
	address_space_span(*space, mapping, &start, &end);
	if (start > entry->start || end < entry->end)
		abort();
	return 0;
}

static void read_maps(char *text)
{
	struct address_space *space = NULL;
	const struct mapping *mappings;
	size_t count;

	proc_maps_parse(text, map_and_find, &space);
	mappings = address_space_mappings(space, &count);
	for (size_t i = 0; i < count; i++)
		if (mappings[i].start >= mappings[i].end ||
		    (i && mappings[i].end > mappings[i - 1].start))
			abort();
	address_space_drop(space);
}

/* Its first word is the file's name too, so that it is often an interpreter's. */
static void read_command(const uint8_t *data, size_t size)
{
	struct command_line *command = calloc(1, sizeof(*command) + size);
	char name[PROGRAM_NAME_SIZE];

	if (!command)
		abort();
	memcpy(command->file, data, MIN(size, sizeof(command->file)));
	memcpy(command->path, data + size / 2, MIN(size - size / 2, sizeof(command->path)));
	memcpy(command->arguments, data, size);
	command_line_name(command, sizeof(*command) + size, name);
	if (strnlen(name, sizeof(name)) == sizeof(name))
		abort();
	free(command);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct cgroup_labels labels;
	struct proc_status status;
	struct proc_stat stat;

	if (!text)
		abort();
	cgroup_labels_parse(&labels, (struct cgroup_names){ (const char *)data, size, size % 64 },
			    text);
	if (!memmem(data, size, text_basename(labels.unit), strlen(text_basename(labels.unit))))
		abort();
	read_command(data, size);
	if (!proc_stat_parse(text, &stat))
		(void)proc_stat_age(&stat);
	proc_status_parse(text, &status);
	read_maps(text);
	free(text);
	return 0;
}
