#include "base/array.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

int array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(wanted, *capacity + *capacity / 2 + 8);
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return -ENOMEM;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return 0;
}
