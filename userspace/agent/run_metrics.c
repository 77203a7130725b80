#include "agent/run_metrics.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "resolve/causes.h"

#define MICROSECONDS_PER_SECOND 1e6

static void add_causes(struct metrics *metrics, const char *name, const char *help,
		       struct cause_list list, double per_unit)
{
	metrics_declare(metrics, METRIC_COUNTER, name, help);
	for (size_t i = 0; i < list.size; i++)
		if (list.causes[i].label)
			metrics_value(metrics, "cause", list.causes[i].label,
				      (double)list.counts[i] / per_unit);
}

static void add_samples(struct metrics *metrics, const struct collector *collector,
			const struct output_counts *output)
{
	const struct quality *quality = resolver_quality(collector->resolver, PROFILE_CPU);
	struct cause_list unnamed = causes_of_unnamed(quality);

	metrics_add(metrics, METRIC_COUNTER, "cprof_samples_total",
		    "Samples in the profiles, the lost ones too.", (double)quality->total);
	metrics_add(metrics, METRIC_COUNTER, "cprof_samples_taken_total",
		    "Samples that BPF has taken, also those of intervals that are not yet written.",
		    (double)sampler_shared(collector->sampler)->samples);
	add_causes(metrics, "cprof_samples_lost_total", "Samples that could not be kept.",
		   causes_of_loss(quality), 1);
	add_causes(metrics, "cprof_samples_truncated_total",
		   "Samples whose user stack did not reach its root.",
		   causes_of_truncation(quality), 1);
	metrics_add(metrics, METRIC_COUNTER, "cprof_samples_unstored_total",
		    "Samples that the history could not take.", (double)output->unstored_value);
	metrics_add(metrics, METRIC_GAUGE, "cprof_timer_ticks_skipped",
		    "Ticks since the start, of any task, that no sample stands for.",
		    (double)collector->skipped_ticks);
	metrics_add(
		metrics, METRIC_COUNTER, "cprof_timer_throttles_total",
		"Times that the kernel paused a timer for passing its limit between two ticks, as on an idle CPU.",
		(double)collector->sideband.throttles);
	metrics_add(metrics, METRIC_COUNTER, "cprof_frames_total", "Frames in all samples.",
		    (double)(quality->frames[NAMED] + cause_list_total(&unnamed)));
	add_causes(metrics, "cprof_frames_unnamed_total", "Frames that have no name.", unnamed, 1);
	add_causes(metrics, "cprof_samples_runtime_missing_total",
		   "Samples that lack the frames of their interpreter, or the name of one.",
		   causes_of_missing_runtime(quality), 1);
}

static void add_waits(struct metrics *metrics, const struct collector *collector,
		      enum profile_mode mode, const struct output_counts *output)
{
	const struct quality *quality = resolver_quality(collector->resolver, mode);

	metrics_add(metrics, METRIC_COUNTER, "cprof_wait_seconds_total",
		    "Waiting time in the profiles, the lost time too.",
		    (double)quality->total / MICROSECONDS_PER_SECOND);
	add_causes(metrics, "cprof_wait_lost_seconds_total",
		   "Waiting time whose stack could not be kept.", causes_of_loss(quality),
		   MICROSECONDS_PER_SECOND);
	add_causes(metrics, "cprof_wait_truncated_seconds_total",
		   "Waiting time whose user stack did not reach its root.",
		   causes_of_truncation(quality), MICROSECONDS_PER_SECOND);
	add_causes(metrics, "cprof_wait_runtime_missing_seconds_total",
		   "Waiting time that lacks the frames of its interpreter, or the name of one.",
		   causes_of_missing_runtime(quality), MICROSECONDS_PER_SECOND);
	metrics_add(metrics, METRIC_COUNTER, "cprof_wait_unstored_seconds_total",
		    "Waiting time that the history could not take.",
		    (double)output->unstored_value / MICROSECONDS_PER_SECOND);
	metrics_add(metrics, METRIC_COUNTER, "cprof_waits_missed_total",
		    "Waits that were not timed because too many threads were.",
		    (double)sampler_shared(collector->sampler)->missed_threads);
}

static double reach_of(const struct store_state *history)
{
	uint64_t now = clock_wall(), start = history->start ? MIN(history->start, now) : now;

	return (double)(now - start) / SECOND;
}

static void add_wait_history(struct metrics *metrics, const struct store_state *history)
{
	metrics_add(metrics, METRIC_GAUGE, "cprof_wait_history_reach_seconds",
		    "How far back the history of waits reaches.", reach_of(history));
	metrics_add(metrics, METRIC_GAUGE, "cprof_wait_history_bytes",
		    "Size of the history of waits.", (double)history->bytes);
}

static void add_history(struct metrics *metrics, const struct store_state *history)
{
	metrics_add(metrics, METRIC_GAUGE, "cprof_history_reach_seconds",
		    "How far back the history of the first mode reaches.", reach_of(history));
	metrics_add(metrics, METRIC_GAUGE, "cprof_history_bytes",
		    "Size of the history of the first mode.", (double)history->bytes);
	metrics_declare(metrics, METRIC_COUNTER, "cprof_segments_deleted_total",
			"Segments that retention deleted. Those by size were not yet too old.");
	metrics_value(metrics, "cause", "age", (double)history->deleted_by_age);
	metrics_value(metrics, "cause", "size", (double)history->deleted_by_size);
	metrics_add(metrics, METRIC_COUNTER, "cprof_segments_coarsened_total",
		    "Times that a segment was made coarser to fit the size bound.",
		    (double)history->coarsened);
}

static void add_tables(struct metrics *metrics, const struct collector *collector)
{
	struct resolver_counts resolved = resolver_counts(collector->resolver);
	struct unwind_map_counts maps;

	unwind_maps_counts(collector->unwind_maps, &maps);
	metrics_add(metrics, METRIC_GAUGE, "cprof_processes",
		    "Processes whose mappings are followed.",
		    (double)process_table_count(collector->processes));
	metrics_add(metrics, METRIC_COUNTER, "cprof_children_missed_total",
		    "Descendants of the target that were not sampled because too many were.",
		    (double)sampler_shared(collector->sampler)->missed_children);
	metrics_add(
		metrics, METRIC_COUNTER, "cprof_sideband_gaps_total",
		"Times that records of forks, execs and mappings were lost, and /proc was read again.",
		(double)collector->sideband.gaps);
	metrics_add(metrics, METRIC_COUNTER, "cprof_snapshots_total",
		    "Stacks that were copied out for user space to unwind.",
		    (double)collector->snapshots);
	metrics_add(metrics, METRIC_GAUGE, "cprof_unwind_processes",
		    "Processes whose mappings the kernel has.", (double)maps.processes);
	metrics_add(metrics, METRIC_GAUGE, "cprof_unwind_chunks",
		    "Chunks of unwind rows in the kernel.", (double)maps.chunks);
	metrics_add(metrics, METRIC_COUNTER, "cprof_unwind_evictions_total",
		    "Chunks that made room for others.", (double)maps.evictions);
	metrics_add(metrics, METRIC_COUNTER, "cprof_files_indexed_total",
		    "ELF files that were parsed.", (double)resolved.files_indexed);
	metrics_add(metrics, METRIC_COUNTER, "cprof_files_cached_total",
		    "ELF files whose index was in the cache folder.",
		    (double)resolved.files_from_cache);
	metrics_add(metrics, METRIC_GAUGE, "cprof_files", "ELF files that are held.",
		    (double)resolved.files);
	metrics_add(metrics, METRIC_GAUGE, "cprof_index_bytes",
		    "Size of the indexes that are mapped.", (double)resolved.index_bytes);
}

static void add_cost(struct metrics *metrics)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_SELF, &usage);
	metrics_add(metrics, METRIC_COUNTER, "cprof_cpu_seconds_total",
		    "CPU time of the main process: not of its workers, nor of BPF.",
		    (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			    (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) /
				    MICROSECONDS_PER_SECOND);
	metrics_add(metrics, METRIC_GAUGE, "cprof_peak_resident_bytes",
		    "Most memory that the main process has had resident.",
		    (double)usage.ru_maxrss * KIB);
	metrics_add(metrics, METRIC_GAUGE, "cprof_last_update_timestamp_seconds",
		    "When this file was written.", (double)clock_wall() / SECOND);
}

void run_metrics_save(const struct run *run, const struct output_counts counts[PROFILE_MODE_COUNT])
{
	const struct collector *collector = &run->collector;
	enum profile_mode waits =
		mode_set_first(mode_set_uses(collector->modes, MODE_FROM_SCHEDULER));
	uint64_t unstored = 0, stored = 0;
	struct metrics metrics = { 0 };

	if (!run->metrics)
		return;
	if (mode_set_has(collector->modes, PROFILE_CPU))
		add_samples(&metrics, collector, &counts[PROFILE_CPU]);
	if (waits < PROFILE_MODE_COUNT)
		add_waits(&metrics, collector, waits, &counts[waits]);
	mode_set_for_each(mode, collector->modes) {
		unstored += counts[mode].unstored_intervals;
		stored += counts[mode].stored_bytes;
	}
	metrics_add(&metrics, METRIC_COUNTER, "cprof_intervals_unstored_total",
		    "Intervals that the history could not take.", (double)unstored);
	metrics_add(&metrics, METRIC_COUNTER, "cprof_stored_bytes_total",
		    "Bytes added to the history.", (double)stored);
	if (run->config->output.store_dir)
		add_history(&metrics, &counts[mode_set_first(collector->modes)].history);
	if (run->config->output.store_dir && waits < PROFILE_MODE_COUNT)
		add_wait_history(&metrics, &counts[waits].history);
	add_tables(&metrics, collector);
	add_cost(&metrics);
	metrics_file_save(run->metrics, &metrics);
}
