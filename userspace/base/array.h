/* Growable arrays. A zeroed one is empty. Growing moves the items. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY(type)                     \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* Makes room for `wanted` items in all. Returns 0 or -ENOMEM. */
#define array_reserve(array, wanted)     \
	((wanted) <= (array)->capacity ? \
		 0 :                     \
		 array_grow(&(array)->items, &(array)->capacity, wanted, sizeof(*(array)->items)))

/* Appends a value. Returns 0 or -ENOMEM. */
#define array_push(array, ...)                                            \
	({                                                                \
		int push_err = array_reserve(array, (array)->count + 1);  \
		if (!push_err)                                            \
			(array)->items[(array)->count++] = (__VA_ARGS__); \
		push_err;                                                 \
	})

/* Declares `item` as a pointer to each item in turn. */
#define array_for_each(item, array)                              \
	for (__typeof__(*(array)->items) *item = (array)->items; \
	     item && item < (array)->items + (array)->count; item++)

#define array_sort(array, compare)                                                               \
	do {                                                                                     \
		if ((array)->count > 1)                                                          \
			qsort((array)->items, (array)->count, sizeof(*(array)->items), compare); \
	} while (0)

/* Bisects a sorted array: the number of its first items for which `test`, of `item`, holds. */
#define array_count_while(item, array, test)                                               \
	({                                                                                 \
		size_t low = 0, high = (array)->count;                                     \
		while (low < high) {                                                       \
			size_t middle = low + (high - low) / 2;                            \
			const __typeof__(*(array)->items) *item = &(array)->items[middle]; \
			if (test)                                                          \
				low = middle + 1;                                          \
			else                                                               \
				high = middle;                                             \
		}                                                                          \
		low;                                                                       \
	})

#define array_free(array)                               \
	do {                                            \
		free((array)->items);                   \
		(array)->items = NULL;                  \
		(array)->count = (array)->capacity = 0; \
	} while (0)

int array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
