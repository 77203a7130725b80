#include "kernel/kernel_types.h"

#include <errno.h>
#include <string.h>

#include "base/intern.h"
#include "base/worker/memory_file.h"

struct selection {
	const struct btf *kernel;
	struct btf *out;
	int *copies; /* by the kernel's id: its id in `out`, or 0 */
};

static int copy_type(struct selection *selection, int id);

/* A struct's fields must be added right after it, so their types come first. */
static int copy_composite(struct selection *selection, const struct btf_type *type)
{
	const char *name = btf__name_by_offset(selection->kernel, type->name_off);
	const struct btf_member *members = btf_members(type);
	int id = 0, err = 0;

	for (int i = 0; id >= 0 && i < btf_vlen(type); i++)
		id = copy_type(selection, (int)members[i].type);
	if (id >= 0)
		id = (btf_is_union(type) ? btf__add_union : btf__add_struct)(selection->out, name,
									     type->size);
	for (int i = 0; id >= 0 && !err && i < btf_vlen(type); i++)
		err = btf__add_field(
			selection->out, btf__name_by_offset(selection->kernel, members[i].name_off),
			selection->copies[members[i].type], btf_member_bit_offset(type, i),
			btf_member_bitfield_size(type, i));
	return err ? err : id;
}

/* CO-RE looks through typedefs and qualifiers, and never at what a pointer points to. */
static int copy_type(struct selection *selection, int id)
{
	const struct btf_type *type = btf__type_by_id(selection->kernel, id);
	int *copy = &selection->copies[id];

	if (*copy)
		return *copy;
	if (btf_is_mod(type) || btf_is_typedef(type)) {
		*copy = copy_type(selection, (int)type->type);
	} else if (btf_is_ptr(type)) {
		*copy = btf__add_ptr(selection->out, 0);
	} else if (btf_is_composite(type)) {
		*copy = copy_composite(selection, type);
	} else if (btf_is_array(type)) {
		int index = copy_type(selection, (int)btf_array(type)->index_type);
		int element = copy_type(selection, (int)btf_array(type)->type);

		*copy = btf__add_array(selection->out, index, element, btf_array(type)->nelems);
	} else {
		*copy = btf__add_type(selection->out, selection->kernel, type);
	}
	return *copy;
}

static const char *struct_name(const struct btf *btf, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	return btf_is_struct(type) && type->name_off ? btf__name_by_offset(btf, type->name_off) :
						       NULL;
}

static int copy_wanted(struct selection *selection, const struct btf *program)
{
	struct intern wanted = { 0 };
	const char *name;
	uint32_t unused;
	int result = 0;

	for (__u32 id = 1; result >= 0 && id < btf__type_cnt(program); id++)
		if ((name = struct_name(program, id)))
			result = intern_add(&wanted, name, strlen(name), &unused);
	for (__u32 id = 1; result >= 0 && id < btf__type_cnt(selection->kernel); id++)
		if ((name = struct_name(selection->kernel, id)) &&
		    intern_find(&wanted, name, strlen(name), &unused))
			result = copy_type(selection, (int)id);
	intern_free(&wanted);
	return result < 0 ? result : 0;
}

int kernel_types_select(const struct btf *program)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	struct selection selection = { kernel, btf__new_empty(), NULL };
	const void *bytes = NULL;
	int result = -ENOMEM;
	__u32 size;

	if (kernel && selection.out)
		selection.copies = calloc(btf__type_cnt(kernel), sizeof(*selection.copies));
	if (selection.copies && !copy_wanted(&selection, program))
		bytes = btf__raw_data(selection.out, &size);
	if (bytes)
		result = memory_file_of(bytes, size);
	free(selection.copies);
	btf__free(selection.out);
	btf__free(kernel);
	return result;
}
