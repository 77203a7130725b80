/*
 * Prometheus text, as node_exporter's textfile collector reads it. Zero the struct, declare a
 * metric, give its values, declare the next, and hand it to metrics_file_save().
 */
#pragma once

#include "base/buffer.h"

enum metric_type {
	METRIC_COUNTER, /* its name ends in _total */
	METRIC_GAUGE,
};

struct metrics {
	struct buffer text;
	const char *name;
};

/* `name` must last until the next declaration. Use base units: seconds and bytes. */
void metrics_declare(struct metrics *metrics, enum metric_type type, const char *name,
		     const char *help);

/* A value of the metric declared last. `label` is NULL for none; `label_value` is any text. */
void metrics_value(struct metrics *metrics, const char *label, const char *label_value,
		   double value);

/* A metric with one value and no label. */
void metrics_add(struct metrics *metrics, enum metric_type type, const char *name, const char *help,
		 double value);
