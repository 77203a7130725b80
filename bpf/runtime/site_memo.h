/* Keeps sites from one walk to the next. Other CPUs write them too, so each carries a check. */
#pragma once

#include "bpf/runtime/walk.h"

/* Whoever includes this defines it: as runtime_memo(), but for a whole site. */
RUNTIME_INLINE struct runtime_site *runtime_site_memo(__u64 key);

RUNTIME_INLINE __u64 runtime_site_check(const struct runtime_site *site, __u64 key, __u64 stamp)
{
	__u64 check = hash_add(hash_add(stamp, key), site->function);

	check = hash_add(check, (__u64)site->block << 32 | site->outer);
	return hash_add(check, site->position);
}

/* Takes what the memo has for a key. Returns whether that is worth a check. */
RUNTIME_INLINE bool runtime_recall_site(struct runtime_site *site, __u64 key)
{
	const struct runtime_site *kept = runtime_site_memo(key);

	if (!kept)
		return false;
	*site = *kept;
	return site->tag == (__u32)key;
}

/* Whether it is whole, and was kept for the code that has this stamp. */
RUNTIME_INLINE bool runtime_site_holds(const struct runtime_site *site, __u64 key, __u64 stamp)
{
	return site->check == runtime_site_check(site, key, stamp);
}

RUNTIME_INLINE void runtime_keep_site(struct runtime_site *site, __u64 key, __u64 stamp)
{
	struct runtime_site *kept = runtime_site_memo(key);

	site->tag = key;
	site->check = runtime_site_check(site, key, stamp);
	if (kept)
		*kept = *site;
}
