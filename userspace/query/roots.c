#include "query/roots.h"

#include <errno.h>

int roots_catch_up(struct roots *roots, const struct profile *profile)
{
	const struct spelling spelling = { .escaping = ESCAPE_TERMINAL, .by = roots->by };
	struct buffer name = { 0 };
	int err = 0;

	while (!err && roots->ids.count < profile_labels_count(profile)) {
		uint32_t id;

		buffer_resize(&name, 0);
		spelling_append_root(&name, profile, &(struct sample){ .labels = roots->ids.count },
				     &spelling);
		if (name.error || intern_add(&roots->names, name.data, name.size, &id) < 0)
			err = -ENOMEM;
		else
			err = array_push(&roots->ids, id);
	}
	buffer_free(&name);
	return err;
}

void roots_free(struct roots *roots)
{
	intern_free(&roots->names);
	array_free(&roots->ids);
}
