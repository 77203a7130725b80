#include "push/push_metrics.h"

#include "base/clock.h"

void push_metrics_save(const struct push_metrics *counts, struct metrics_file *file)
{
	struct metrics metrics = { 0 };

	metrics_add(&metrics, METRIC_COUNTER, "cprof_push_profiles_sent_total",
		    "Profiles that the server accepted.", (double)counts->sent_profiles);
	metrics_add(&metrics, METRIC_COUNTER, "cprof_push_sent_bytes_total",
		    "Bytes in the bodies of accepted requests.", (double)counts->sent_bytes);
	metrics_add(&metrics, METRIC_COUNTER, "cprof_push_profiles_refused_total",
		    "Profiles that were refused for good, and passed over.",
		    (double)counts->refused_profiles);
	metrics_add(&metrics, METRIC_COUNTER, "cprof_push_requests_retried_total",
		    "Requests that failed, and whose profile was kept to be sent again.",
		    (double)counts->retries);
	metrics_declare(&metrics, METRIC_COUNTER, "cprof_push_segments_lost_total",
			"Segments of the history that could not be sent whole.");
	metrics_value(&metrics, "cause", "deleted", (double)counts->deleted_segments);
	metrics_value(&metrics, "cause", "damaged", (double)counts->damaged_segments);
	metrics_add(&metrics, METRIC_GAUGE, "cprof_push_behind_seconds",
		    "Time since the end of the oldest interval that waits to be sent, or 0.",
		    (double)counts->behind / SECOND);
	metrics_add(&metrics, METRIC_GAUGE, "cprof_push_last_success_timestamp_seconds",
		    "When the server last accepted a profile, or 0.",
		    (double)counts->last_success / SECOND);
	metrics_file_save(file, &metrics);
}
