#include "kernel/cpu_list.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define BLANKS " \t\r\n"

/* Reads a CPU's number and the blanks around it. Returns -1 if there is none. */
static int take_cpu(const char **text)
{
	const char *start = *text + strspn(*text, BLANKS);
	char *end;
	unsigned long cpu = strtoul(start, &end, 10);

	*text = end + strspn(end, BLANKS);
	return isdigit((unsigned char)*start) && cpu < MAX_CPUS ? (int)cpu : -1;
}

int cpu_list_parse(const char *text, struct cpu_list *list)
{
	*list = (struct cpu_list){ 0 };
	for (;; text++) {
		int first = take_cpu(&text), last = first;

		if (*text == '-') {
			text++;
			last = take_cpu(&text);
		}
		if (first < 0 || last < first)
			return -EINVAL;
		while (first <= last)
			cpu_list_add(list, first++);
		if (*text != ',')
			return *text ? -EINVAL : 0;
	}
}

void cpu_list_add(struct cpu_list *list, int cpu)
{
	list->words[cpu / 64] |= 1ULL << cpu % 64;
}

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	return cpu < MAX_CPUS && (list->words[cpu / 64] >> cpu % 64 & 1);
}

int cpu_list_count(const struct cpu_list *list)
{
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(list->words); i++)
		count += __builtin_popcountll(list->words[i]);
	return count;
}

struct cpu_list_text cpu_list_spell(const struct cpu_list *list)
{
	struct cpu_list_text out = {};

	for (int first = 0, last; first < MAX_CPUS; first = last + 1) {
		size_t used = strlen(out.text), room = sizeof(out.text) - used;

		last = first;
		if (!cpu_list_has(list, first))
			continue;
		while (cpu_list_has(list, last + 1))
			last++;
		if (room < sizeof(",8190-8191,...")) {
			(void)text_format(out.text + used, room, ",...");
			break;
		}
		(void)text_format(out.text + used, room, last > first ? "%s%d-%d" : "%s%d",
				  used ? "," : "", first, last);
	}
	return out;
}
