/* Loads the second build of the BPF program, which also walks JIT code, onto the same maps. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/shortage.h"
#include "kernel/sampler_private.h"

#include "cprof_jit.skel.h"

#define PAUSE_AFTER_FAILURE MINUTE

static int share_maps(const struct cprof_bpf *first, struct cprof_jit_bpf *second)
{
	int err = bpf_map__reuse_fd(second->maps.bss, bpf_map__fd(first->maps.bss));
	struct bpf_map *map;

	bpf_object__for_each_map(map, second->obj) {
		const struct bpf_map *own =
			bpf_object__find_map_by_name(first->obj, bpf_map__name(map));

		if (!err && own && !bpf_map__is_internal(map))
			err = bpf_map__reuse_fd(map, bpf_map__fd(own));
	}
	second->rodata->settings = first->rodata->settings;
	memcpy(second->rodata->target_unit, first->rodata->target_unit,
	       sizeof(first->rodata->target_unit));
	memcpy(second->rodata->target_cpus, first->rodata->target_cpus,
	       sizeof(first->rodata->target_cpus));
	return err;
}

static int load(struct sampler *sampler, struct cprof_jit_bpf *second, unsigned int kinds)
{
	bool has_timer = bpf_program__autoload(sampler->bpf->progs.cprof_sample);
	struct bpf_program *program,
		*wanted = has_timer ? second->progs.cprof_sample : second->progs.cprof_switch;
	uint32_t zero = 0;
	int err = share_maps(sampler->bpf, second), fd;

	second->rodata->settings.jit_kinds = kinds;
	bpf_object__for_each_program(program, second->obj)
		bpf_program__set_autoload(program, program == wanted);
	err = err ?: bpf_object__load(second->obj);
	if (err)
		return err;
	fd = bpf_program__fd(wanted);
	file_close(&sampler->jit_program);
	file_close(&sampler->jit_sites);
	/* The kernel keeps them anyway. With these, /proc tells what they cost. */
	sampler->jit_program = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	sampler->jit_sites = fcntl(bpf_map__fd(second->maps.sites), F_DUPFD_CLOEXEC, 0);
	return bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.jit_walker), &zero, &fd, BPF_ANY);
}

/* The verifier skips the walks that are not asked for. So a second runtime takes another load. */
void sampler_load_jit_walker(struct sampler *sampler, unsigned int kinds)
{
	struct cprof_jit_bpf *second;
	const char *cure;
	int err;

	kinds = (kinds & ~(1U << RUNTIME_PYTHON)) | sampler->jit_kinds;
	if (kinds == sampler->jit_kinds || clock_monotonic() < sampler->next_jit_load)
		return;
	second = cprof_jit_bpf__open_opts(&sampler->options);
	err = second ? load(sampler, second, kinds) : -errno;
	cprof_jit_bpf__destroy(second);
	if (!err) {
		sampler->jit_kinds = kinds;
		return;
	}
	cure = shortage_cure(err, NULL);
	sampler->next_jit_load = cure ? clock_monotonic() + PAUSE_AFTER_FAILURE : NEVER;
	log_warning(
		"can't load the BPF program for the frames of Java and JavaScript (%s), so they are missing: %s",
		strerror(-err), cure ?: "report what this run prints with CPROF_DEBUG_BPF=1");
}
