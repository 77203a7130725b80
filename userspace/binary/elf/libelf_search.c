/*
 * The static libraries of elfutils 0.192, which Debian 13 has, call these wrappers of <search.h>
 * but lack them. Only such a link takes this file. A tree of theirs begins with its root.
 */
#include <search.h>
#include <stddef.h>

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_key)(void *))
{
	tdestroy(*root, free_key);
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tdelete(key, root, compare);
}
