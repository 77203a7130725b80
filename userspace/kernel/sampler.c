#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/shortage.h"
#include "base/text.h"
#include "kernel/kernel_types.h"
#include "kernel/preflight.h"
#include "kernel/sampler_private.h"

#include "cprof_native.skel.h"

#define MAX_MEMBERS 32768
#define MAX_THREADS 32768
#define MAX_PROCESSES 8192
#define DEFAULT_UNWIND_MEMORY (4 * MIB)
#define CHUNK_MEMORY 512

/* The kernel runs no timer faster, whatever it is asked for. */
#define SHORTEST_PERIOD (10 * MICROSECOND)

/* What the sizes of the maps take a CPU's waits to amount to, as a rate of samples. */
#define WAITS_AS_FREQUENCY 1000U

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
	return MIN(MAX(value, low), high);
}

static uint32_t ring_size(const struct sampler_config *config, uint64_t rate)
{
	uint64_t wanted = config->buffer_size, size = getpagesize();

	if (!wanted)
		wanted = clamp(rate * 4 * KIB, 2 * MIB, 16 * MIB);
	while (size < MIN(wanted, GIB))
		size *= 2;
	return size;
}

/*
 * libbpf takes a lack of descriptors or of memory for a missing feature or missing BTF, and then
 * fails with another errno. But it reports each such step while errno still has the cause.
 */
static int libbpf_shortage;

static int hear_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	if (shortage_cure(-errno, NULL))
		libbpf_shortage = -errno;
	return level != LIBBPF_DEBUG && getenv("CPROF_DEBUG_BPF") ? vfprintf(stderr, format, args) :
								    0;
}

/* A signature fills the bits above an address, of which a kernel is built for 36 to 52. */
static uint8_t count_signature_bits(void)
{
#ifdef __aarch64__
	register uint64_t address __asm__("x30") = (1ULL << 55) - 1;

	/* xpaclri, which strips one. On a CPU that can't sign, it does nothing. */
	__asm__("hint #7" : "+r"(address));
	return __builtin_clzll(address);
#else
	return 0;
#endif
}

static int fill_settings(struct cprof_bpf *bpf, const struct sampler_config *config)
{
	struct bpf_settings settings = config->settings;

	settings.pid_namespace = preflight_facts_pid_namespace();
	settings.idle = settings.idle && !settings.pid_namespace && settings.target == TARGET_ALL;
	settings.seed = hash_word(clock_monotonic());
	settings.locks = mode_set_has(config->modes, PROFILE_LOCK);
	settings.locks_only = settings.locks && !mode_set_has(config->modes, PROFILE_OFFCPU);
	if (mode_set_uses(config->modes, MODE_FROM_TIMER))
		settings.period = MAX(SECOND / config->frequency, SHORTEST_PERIOD);
	settings.some_cpus = cpu_list_count(&config->cpus) > 0;
	settings.signature_bits = count_signature_bits();
	bpf->rodata->settings = settings;
	memcpy(bpf->rodata->target_cpus, config->cpus.words, sizeof(config->cpus.words));
	return text_format(bpf->rodata->target_unit, sizeof(bpf->rodata->target_unit), "%s",
			   config->unit ? config->unit : "");
}

static int size_maps(struct sampler *sampler, const struct sampler_config *config)
{
	const struct bpf_settings *settings = &config->settings;
	bool waits = sampler->hooks[HOOK_SWITCH];
	uint64_t rate = (uint64_t)get_nprocs() *
			MAX(waits ? WAITS_AS_FREQUENCY >> settings->coarse_waits : 0,
			    sampler->hooks[HOOK_TICK] ? config->frequency : 0);
	uint64_t memory = config->unwind_memory ? config->unwind_memory : DEFAULT_UNWIND_MEMORY;
	bool rows = settings->user_stacks && !settings->frame_pointers_only;
	struct cprof_bpf *bpf = sampler->bpf;
	const struct {
		struct bpf_map *map;
		uint64_t entries;
	} sizes[] = {
		{ bpf->maps.ring, ring_size(config, rate) },
		{ bpf->maps.members,
		  config->follow_children ? MAX_MEMBERS : MAX(config->pid_count, 1) },
		{ bpf->maps.threads, waits ? MAX_THREADS : 1 },
		{ bpf->maps.spoiled_keys, waits ? MAX_SPOILED_KEYS : 1 },
		{ bpf->maps.processes, MAX_PROCESSES },
		{ bpf->maps.runtimes, settings->runtimes ? MAX_RUNTIME_TABLES : 1 },
		{ bpf->maps.chunks, rows ? clamp(memory / CHUNK_MEMORY, 2, 2 * MIB) : 1 },
		{ bpf->maps.rules, rows ? MAX_RULES : 1 },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(sizes); i++)
		err = bpf_map__set_max_entries(sizes[i].map, sizes[i].entries);
	sampler->max_stacks = config->max_stacks ? MIN(config->max_stacks, 16 * MIB) :
						   clamp(2 * rate, 4096, 65536);
	for (int side = 0; !err && side < 2; side++) {
		sampler->counts[side] =
			bpf_map_create(BPF_MAP_TYPE_HASH, "counts", sizeof(uint64_t),
				       sizeof(struct count), sampler->max_stacks, NULL);
		err = MIN(sampler->counts[side], 0);
	}
	return err ? err : bpf_map__set_inner_map_fd(bpf->maps.active_counts, sampler->counts[0]);
}

static int load(struct sampler *sampler, const struct sampler_config *config)
{
	struct cprof_bpf *bpf = sampler->bpf;
	bool waits = mode_set_uses(config->modes, MODE_FROM_SCHEDULER);
	const struct {
		bool is_needed;
		struct bpf_program *whole, *hand_over;
	} hooks[HOOK_COUNT] = {
		{ mode_set_uses(config->modes, MODE_FROM_TIMER), bpf->progs.cprof_sample,
		  bpf->progs.cprof_pass_tick },
		{ waits, bpf->progs.cprof_switch, bpf->progs.cprof_pass_wait },
		{ waits && config->settings.wakers, bpf->progs.cprof_waking,
		  bpf->progs.cprof_pass_wake },
	};
	struct bpf_program *program;
	uint32_t zero = 0;
	int err = fill_settings(bpf, config);

	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(program, false);
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
		if (!hooks[hook].is_needed)
			continue;
		sampler->hooks[hook] =
			sampler->needed_kinds ? hooks[hook].hand_over : hooks[hook].whole;
		bpf_program__set_autoload(sampler->hooks[hook], true);
	}
	bpf_program__set_autoload(bpf->progs.cprof_sweep, waits);
	bpf_program__set_autoload(bpf->progs.cprof_fork, config->follow_children);
	bpf_map__set_autocreate(bpf->maps.sites, false);
	if (!err)
		err = size_maps(sampler, config);
	if (!err)
		err = cprof_bpf__load(bpf);
	if (!err && sampler->needed_kinds)
		err = sampler_load_build(sampler, sampler->needed_kinds);
	if (!err)
		err = bpf_map_update_elem(bpf_map__fd(bpf->maps.active_counts), &zero,
					  &sampler->counts[0], BPF_ANY);
	if (!err)
		err = ring_open(&sampler->ring, sampler_ring_fd(sampler),
				bpf_map__max_entries(bpf->maps.ring));
	return err;
}

/* Without the selection, libbpf reads all of the kernel's types, and tells what is wrong. */
static int open_object(struct sampler *sampler, const char *cache_dir)
{
	struct bpf_object_skeleton *skeleton;
	int err;

	sampler->bpf = calloc(1, sizeof(*sampler->bpf));
	err = sampler->bpf ? cprof_bpf__create_skeleton(sampler->bpf) : -ENOMEM;
	if (err) {
		free(sampler->bpf);
		sampler->bpf = NULL;
		return err;
	}
	skeleton = sampler->bpf->skeleton;
	sampler->options.sz = sizeof(sampler->options);
	sampler->types = kernel_types_open(skeleton->data, skeleton->data_sz, cache_dir);
	if (sampler->types >= 0 && !text_format(sampler->types_path, sizeof(sampler->types_path),
						"/proc/self/fd/%d", sampler->types))
		sampler->options.btf_custom_path = sampler->types_path;
	if (!sampler->walked_kinds)
		skeleton->data = (void *)cprof_native_bpf__elf_bytes(&skeleton->data_sz);
	return bpf_object__open_skeleton(skeleton, &sampler->options);
}

static int create(const struct sampler_config *config, struct sampler **out)
{
	struct sampler *sampler = calloc(1, sizeof(*sampler));
	int err;

	if (!sampler)
		return -ENOMEM;
	libbpf_set_print(hear_libbpf);
	libbpf_shortage = errno = 0;
	sampler->counts[0] = sampler->counts[1] = sampler->types = sampler->jit_sites = -1;
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		sampler->jit_programs[hook] = -1;
	sampler->walked_kinds = config->likely_kinds & PYTHON_KIND;
	sampler->needed_kinds = config->likely_kinds & ~PYTHON_KIND;
	err = open_object(sampler, config->cache_dir) ?: load(sampler, config);
	if (err) {
		sampler_close(sampler);
		return libbpf_shortage ? libbpf_shortage : err;
	}
	*out = sampler;
	return 0;
}

int sampler_open(const struct sampler_config *config, struct sampler **out)
{
	struct sampler_config plain = *config;
	int err = create(config, out);

	/* Native frames can do without those walks. If one is needed, its load says what is wrong.
	 */
	plain.likely_kinds &= PYTHON_KIND;
	if (err && plain.likely_kinds != config->likely_kinds)
		err = create(&plain, out);
	if (!err && config->follow_children) {
		struct cprof_bpf *bpf = (*out)->bpf;

		bpf->links.cprof_fork = bpf_program__attach(bpf->progs.cprof_fork);
		err = bpf->links.cprof_fork ? 0 : -errno;
	}
	return err ? preflight_explain_load(err) : 0;
}

void sampler_probe(struct host_facts *facts)
{
	struct sampler_config config = { .settings = { .kernel_stacks = true,
						       .user_stacks = true,
						       .runtimes = true,
						       .lines = true },
					 .follow_children = true,
					 .likely_kinds = PYTHON_KIND,
					 .frequency = facts->frequency };

	for (int mode = 0; mode < PROFILE_MODE_COUNT; mode++) {
		struct sampler *sampler = NULL;

		config.modes = 1U << mode;
		facts->load_errors[mode] = create(&config, &sampler);
		sampler_close(sampler);
	}
}

void sampler_close(struct sampler *sampler)
{
	if (!sampler)
		return;
	ring_close(&sampler->ring);
	cprof_bpf__destroy(sampler->bpf);
	file_close(&sampler->counts[0]);
	file_close(&sampler->counts[1]);
	file_close(&sampler->types);
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		file_close(&sampler->jit_programs[hook]);
	file_close(&sampler->jit_sites);
	free(sampler);
}

int sampler_timer_program(const struct sampler *sampler)
{
	return sampler->hooks[HOOK_TICK] ? bpf_program__fd(sampler->hooks[HOOK_TICK]) : -1;
}

struct ring *sampler_ring(struct sampler *sampler)
{
	return &sampler->ring;
}

int sampler_ring_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.ring);
}

void sampler_unwind_maps(const struct sampler *sampler, struct unwind_map_handles *handles)
{
	const struct cprof_bpf *bpf = sampler->bpf;

	*handles = (struct unwind_map_handles){
		.processes = bpf_map__fd(bpf->maps.processes),
		.chunks = bpf_map__fd(bpf->maps.chunks),
		.rules = bpf_map__fd(bpf->maps.rules),
		.max_processes = bpf_map__max_entries(bpf->maps.processes),
		.max_chunks = bpf_map__max_entries(bpf->maps.chunks),
		.version = &bpf->bss->shared.table_version,
	};
}

const volatile struct bpf_shared *sampler_shared(const struct sampler *sampler)
{
	return &sampler->bpf->bss->shared;
}

void sampler_renew_kernel_stacks(struct sampler *sampler)
{
	sampler->bpf->bss->shared.kernel_generation++;
}

void sampler_set_runtime(struct sampler *sampler, uint64_t key, const struct runtime_table *table)
{
	int map = bpf_map__fd(sampler->bpf->maps.runtimes);

	if (table)
		sampler_need_walk(sampler, table->kind);
	if (table && !bpf_map_update_elem(map, &key, table, BPF_ANY))
		sampler->bpf->bss->shared.has_runtimes = true;
	else
		bpf_map_delete_elem(map, &key);
}

uint32_t sampler_max_stacks(const struct sampler *sampler)
{
	return sampler->max_stacks;
}

int sampler_start_waits(struct sampler *sampler)
{
	struct cprof_bpf *bpf = sampler->bpf;

	bpf->links.cprof_sweep = bpf_program__attach(bpf->progs.cprof_sweep);
	if (bpf->links.cprof_sweep && sampler->hooks[HOOK_WAKING])
		bpf->links.cprof_waking = bpf_program__attach(sampler->hooks[HOOK_WAKING]);
	if (bpf->links.cprof_sweep && (bpf->links.cprof_waking || !sampler->hooks[HOOK_WAKING]))
		bpf->links.cprof_switch = bpf_program__attach(sampler->hooks[HOOK_SWITCH]);
	return bpf->links.cprof_switch ? 0 : preflight_explain_load(-errno);
}

void sampler_stop_waits(struct sampler *sampler)
{
	bpf_link__destroy(sampler->bpf->links.cprof_switch);
	bpf_link__destroy(sampler->bpf->links.cprof_waking);
	sampler->bpf->links.cprof_switch = sampler->bpf->links.cprof_waking = NULL;
}

int sampler_sweep_waits(struct sampler *sampler, const struct spoiled_keys *spoiled,
			struct buffer *records)
{
	int map = bpf_map__fd(sampler->bpf->maps.spoiled_keys);
	int fd = bpf_iter_create(bpf_link__fd(sampler->bpf->links.cprof_sweep)), err;
	uint8_t nothing = 0;

	if (fd < 0)
		return fd;
	for (size_t i = 0; i < spoiled->count; i++)
		bpf_map_update_elem(map, &spoiled->keys[i], &nothing, BPF_ANY);
	/* The kernel takes a breath after a million tasks that wrote nothing. */
	do
		err = file_read_fd(fd, GIB, records);
	while (err == -EAGAIN);
	for (size_t i = 0; i < spoiled->count; i++)
		bpf_map_delete_elem(map, &spoiled->keys[i]);
	close(fd);
	return err;
}
