#include "kernel/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/worker/cache_dir.h"
#include "base/worker/memory_file.h"

/* The file holds the BTF, and then a sum of the key and the BTF. */
#define CACHE_NAME "kernel-types"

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

static int select_types(const void *object, size_t object_size, struct buffer *types)
{
	struct bpf_object *program = bpf_object__open_mem(object, object_size, NULL);
	struct btf *kernel = program ? btf__load_vmlinux_btf() : NULL;
	struct selection selection = { kernel, btf__new_empty(), NULL };
	const void *bytes = NULL;
	__u32 size;

	if (kernel && selection.out)
		selection.copies = calloc(btf__type_cnt(kernel), sizeof(*selection.copies));
	if (selection.copies && !copy_wanted(&selection, bpf_object__btf(program)))
		bytes = btf__raw_data(selection.out, &size);
	if (bytes)
		buffer_append(types, bytes, size);
	free(selection.copies);
	btf__free(selection.out);
	btf__free(kernel);
	bpf_object__close(program);
	return bytes ? types->error : -ENOMEM;
}

/* Of this boot and this build, or 0. A container may have a boot id of its own making. */
static uint64_t cache_key(const void *object, size_t size)
{
	struct buffer boot = { 0 };
	struct utsname host;
	uint64_t key = 0;

	if (!file_read("/proc/sys/kernel/random/boot_id", KIB, &boot) && boot.size &&
	    !uname(&host)) {
		buffer_printf(&boot, "%s %s", host.release, host.version);
		key = boot.error ?
			      0 :
			      checksum_add(checksum_add(0, object, size), boot.data, boot.size);
	}
	buffer_free(&boot);
	return key;
}

static bool read_cached(const char *cache_dir, uint64_t key, struct buffer *types)
{
	int fd = cache_dir_open_file(cache_dir, CACHE_NAME);
	uint64_t sum;
	bool is_sound = fd >= 0 && !file_read_fd(fd, 16 * MIB, types) && types->size > sizeof(sum);

	file_close(&fd);
	if (is_sound) {
		memcpy(&sum, types->data + types->size - sizeof(sum), sizeof(sum));
		buffer_resize(types, types->size - sizeof(sum));
		is_sound = sum == checksum_add(key, types->data, types->size);
	}
	if (!is_sound)
		buffer_free(types);
	return is_sound;
}

static void write_cached(const char *cache_dir, uint64_t key, struct buffer *types)
{
	uint64_t sum = checksum_add(key, types->data, types->size);
	int fd;

	buffer_append(types, &sum, sizeof(sum));
	fd = types->error ?: memory_file_of(types->data, types->size);
	if (fd >= 0)
		(void)cache_dir_publish(cache_dir, CACHE_NAME, fd);
	file_close(&fd);
}

int kernel_types_open(const void *object, size_t size, const char *cache_dir)
{
	uint64_t key = cache_dir ? cache_key(object, size) : 0;
	struct buffer types = { 0 };
	bool is_cached = key && read_cached(cache_dir, key, &types);
	int err = is_cached ? 0 : select_types(object, size, &types);
	int fd = err ?: memory_file_of(types.data, types.size);

	if (!err && key && !is_cached)
		write_cached(cache_dir, key, &types);
	buffer_free(&types);
	return fd;
}
