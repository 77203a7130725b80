/* What to tell a user whose cprof has run out of descriptors or of memory. */
#pragma once

/* The cure, which names the limit, if the negative errno tells of such a lack; else `otherwise`. */
const char *shortage_cure(int err, const char *otherwise);
