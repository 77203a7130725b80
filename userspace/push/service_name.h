/* Names that hold across restarts, so that a server's series do not grow with them. */
#pragma once

#include "format/span.h"
#include "profile/profile.h"

/* The unit or the comm where that holds; else the pod's workload, else the process. */
struct span name_of_service(const struct profile *profile, const struct labels *labels);

/* As the first release had it, to finish an interval which that has begun to send. */
struct span name_of_service_in_first_release(const struct profile *profile,
					     const struct labels *labels);

/* These are empty where there is none. */
struct span name_of_namespace(const struct profile *profile, const struct labels *labels);
struct span name_of_pod(const struct profile *profile, const struct labels *labels);
struct span name_of_container_in_pod(const struct profile *profile, const struct labels *labels);
struct span name_of_container(const struct profile *profile, const struct labels *labels);
struct span name_of_executable(const struct profile *profile, const struct labels *labels);
