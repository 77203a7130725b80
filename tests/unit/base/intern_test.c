#include <criterion/criterion.h>
#include <string.h>

#include "base/intern.h"

Test(intern, numbers_distinct_bytes_and_keeps_them_in_place)
{
	static char zeroes[3000];
	struct intern set = { 0 };
	const void *first = NULL;
	uint32_t id;

	cr_assert_not(intern_find(&set, "", 0, &id));
	for (uint32_t size = 0; size < sizeof(zeroes); size++) {
		cr_assert(intern_add(&set, zeroes, size, &id) == 1 && id == size);
		first = first ? first : intern_data(&set, 0);
	}
	for (uint32_t size = 0; size < sizeof(zeroes); size++) {
		cr_assert(intern_add(&set, zeroes, size, &id) == 0 && id == size);
		cr_assert(intern_size(&set, id) == size &&
			  (uintptr_t)intern_data(&set, id) % 8 == 0);
	}
	cr_assert_eq(intern_data(&set, 0), first);
	cr_assert_eq(intern_add(&set, "12345678 and on", 8, &id), 1);
	cr_assert_str_eq(intern_data(&set, id), "12345678");
	intern_free(&set);
}
