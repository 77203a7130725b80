/* A container goes by an id, or as a guest of LXC, systemd-nspawn or Nomad by a name. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define CONTAINER_ID_DIGITS 64
#define CONTAINER_SHOWN_DIGITS 12
#define SHORTEST_CONTAINER_ID 8 /* a guest may be called db1, or 101 */

static inline bool container_is_id(const char *container)
{
	size_t digits = strspn(container, "0123456789abcdef");

	return digits >= SHORTEST_CONTAINER_ID && !container[digits];
}

/* An id is cut as `docker ps` does. */
static inline size_t container_shown_size(const char *container)
{
	return container_is_id(container) ? CONTAINER_SHOWN_DIGITS : strlen(container);
}
