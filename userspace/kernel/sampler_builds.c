/* Loads a build of the BPF program that walks more runtimes, onto the same maps. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/shortage.h"
#include "kernel/sampler_private.h"

#include "cprof_all.skel.h"
#include "cprof_java.skel.h"
#include "cprof_js.skel.h"

#define PAUSE_AFTER_FAILURE MINUTE

/* The smaller, the sooner it is loaded. These are as in bpf.mk. */
static const struct build {
	unsigned int kinds;
	const void *(*bytes)(size_t *size);
} builds[] = {
	{ PYTHON_KIND, cprof_bpf__elf_bytes },
	{ 1U << RUNTIME_JS, cprof_js_bpf__elf_bytes },
	{ PYTHON_KIND | 1U << RUNTIME_JAVA, cprof_java_bpf__elf_bytes },
	{ ~0U, cprof_all_bpf__elf_bytes },
};

/* The builds have the same maps, programs and variables, so one's skeleton serves them all. */
static int open_build(const struct sampler *sampler, struct cprof_js_bpf *second,
		      const struct build *build)
{
	int err = cprof_js_bpf__create_skeleton(second);

	if (err)
		return err;
	second->skeleton->data = (void *)build->bytes(&second->skeleton->data_sz);
	return bpf_object__open_skeleton(second->skeleton, &sampler->options);
}

static int share_maps(const struct cprof_bpf *first, struct cprof_js_bpf *second)
{
	int err = bpf_map__reuse_fd(second->maps.bss, bpf_map__fd(first->maps.bss));
	struct bpf_map *map;

	bpf_object__for_each_map(map, second->obj) {
		const struct bpf_map *own =
			bpf_object__find_map_by_name(first->obj, bpf_map__name(map));

		/* With the first build's slots, it would hand over to itself. */
		if (!err && own && bpf_map__autocreate(own) && !bpf_map__is_internal(map) &&
		    bpf_map__type(map) != BPF_MAP_TYPE_PROG_ARRAY)
			err = bpf_map__reuse_fd(map, bpf_map__fd(own));
	}
	second->rodata->settings = first->rodata->settings;
	memcpy(second->rodata->target_unit, first->rodata->target_unit,
	       sizeof(first->rodata->target_unit));
	memcpy(second->rodata->target_cpus, first->rodata->target_cpus,
	       sizeof(first->rodata->target_cpus));
	return err;
}

/* The kernel keeps the program or the map anyway. With a descriptor, /proc tells what it costs. */
static void keep_open(int *kept, int fd)
{
	file_close(kept);
	*kept = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int load(struct sampler *sampler, struct cprof_js_bpf *second)
{
	struct bpf_program *program,
		*programs[HOOK_COUNT] = { second->progs.cprof_sample, second->progs.cprof_switch,
					  second->progs.cprof_waking };
	const struct bpf_map *slots[HOOK_COUNT] = { sampler->bpf->maps.jit_tick,
						    sampler->bpf->maps.jit_switch,
						    sampler->bpf->maps.jit_waking };
	uint32_t zero = 0;
	int err = share_maps(sampler->bpf, second);

	bpf_object__for_each_program(program, second->obj)
		bpf_program__set_autoload(program, false);
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		bpf_program__set_autoload(programs[hook], sampler->hooks[hook]);
	err = err ?: bpf_object__load(second->obj);
	for (enum hook hook = 0; !err && hook < HOOK_COUNT; hook++) {
		int fd = bpf_program__fd(programs[hook]);

		if (!sampler->hooks[hook])
			continue;
		keep_open(&sampler->jit_programs[hook], fd);
		keep_open(&sampler->jit_sites, bpf_map__fd(second->maps.sites));
		err = bpf_map_update_elem(bpf_map__fd(slots[hook]), &zero, &fd, BPF_ANY);
	}
	return err;
}

int sampler_load_build(struct sampler *sampler, unsigned int kinds)
{
	struct cprof_js_bpf *second = calloc(1, sizeof(*second));
	const struct build *build = builds;
	int err;

	while (kinds & ~build->kinds)
		build++;
	err = second ? open_build(sampler, second, build) : -ENOMEM;
	err = err ?: bpf_map__set_autocreate(second->maps.sites, build->kinds != PYTHON_KIND);
	err = err ?: load(sampler, second);
	cprof_js_bpf__destroy(second);
	if (!err)
		sampler->walked_kinds = build->kinds;
	return err;
}

void sampler_need_walk(struct sampler *sampler, enum runtime_kind kind)
{
	const char *cure;
	int err;

	if (sampler->refused_kinds >> kind & 1)
		return;
	sampler->needed_kinds |= 1U << kind;
	if ((sampler->walked_kinds >> kind & 1) || clock_monotonic() < sampler->next_jit_load)
		return;
	err = sampler_load_build(sampler, sampler->needed_kinds);
	if (!err)
		return;
	cure = shortage_cure(err, NULL);
	if (cure)
		sampler->next_jit_load = clock_monotonic() + PAUSE_AFTER_FAILURE;
	else
		sampler->refused_kinds |= 1U << kind;
	sampler->needed_kinds &= ~sampler->refused_kinds;
	log_warning(
		"can't load the BPF program for a runtime's frames (%s), so they are missing: %s",
		strerror(-err), cure ?: "report what this run prints with CPROF_DEBUG_BPF=1");
}
