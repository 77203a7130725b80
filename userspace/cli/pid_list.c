#include "cli/pid_list.h"

#include <stdint.h>
#include <string.h>

#include "base/options/parse.h"
#include "base/text.h"

#define SEPARATORS ", \t\r\n"
#define CURE "give ids, such as 812 or 812,813"

static int add(struct pid_list *list, pid_t pid)
{
	array_for_each(known, &list->pids)
		if (*known == pid)
			return 0;
	return array_push(&list->pids, pid);
}

const char *pid_list_parse(const char *text, void *list)
{
	text += strspn(text, SEPARATORS);
	do {
		size_t size = strcspn(text, SEPARATORS);
		char word[16];
		uint64_t pid;

		if (text_format(word, sizeof(word), "%.*s", (int)size, text) ||
		    parse_number(word, &pid) || !pid || pid > INT32_MAX)
			return CURE;
		if (add(list, (pid_t)pid))
			return "out of memory";
		text += size + strspn(text + size, SEPARATORS);
	} while (*text);
	return NULL;
}
