/* Preloaded, it makes each memcpy() of some 10,000 bytes halt halfway, as a busy host can. */
#include <string.h>

#include "workload.h"

/* gcc would turn these into calls of memcpy(). */
static void *(*volatile move)(void *, const void *, size_t) = memmove;

void *memcpy(void *to, const void *from, size_t size)
{
	size_t half = size / 2;

	if (size < 10000 || size > 10200)
		return move(to, from, size);
	move(to, from, half);
	spin_for(0.001);
	move((char *)to + half, (const char *)from + half, size - half);
	return to;
}
