/* From a batch to a profile: first ask for the names, and when they have come, write them in. */
#pragma once

#include "resolve/interval.h"
#include "resolve/symbolizer.h"

/* Asks for all that the batch's frames need. Each distinct frame is looked at once. */
void batch_request_names(const struct batch *batch, const struct namer *namer);

bool batch_has_names(const struct batch *batch, const struct namer *namer);

/* Adds the batch to a profile and to the tally. Returns 0 or a negative errno. */
int batch_to_profile(const struct batch *batch, const struct namer *namer, struct profile *profile,
		     struct tally *tally);
