#include "binary/unwind/code_regions.h"

#include "base/macros.h"

#define MOST_PASSES 16
/* Further away are cold parts, which follow those of other functions with any frame. */
#define LONGEST_WITHOUT_RETURN (16 * KIB)

static bool is_proven(const struct region *regions, uint32_t number)
{
	return regions[number].returns || regions[number].rejoined < number;
}

/* Code that never returns shows its height only by keeping the stack aligned for its calls. */
static bool is_plausible(const struct region *region)
{
	return !region->calls_badly && !region->leads_astray;
}

static bool deserves_keeping(struct code_flow *flow, uint32_t number)
{
	const struct region *regions = flow->regions.items, *region = &regions[number];

	if (number && !regions[region->parent].is_kept)
		return false;
	if (region->returns || (region->rejoined < number && regions[region->rejoined].is_kept))
		return true;
	if (!number)
		return !region->calls_badly && (!flow->is_guess || region->calls_well);
	if (region->is_case || region->calls_badly)
		return false;
	/* Padding after a call suggests that the function has ended. */
	if (region->callee && region->head == region->seed &&
	    code_map_cell(&flow->map, region->callee)->returns)
		return true;
	/* Had it run on into the next function, the stack would be off by a return address. */
	if (region->is_aligned && region->head == region->seed && !regions[0].returns &&
	    region->seed - flow->start < LONGEST_WITHOUT_RETURN)
		return true;
	if (!is_plausible(region))
		return false;
	if (!region->callee)
		return region->calls_well || region->head == region->seed;
	return region->calls_well && region->loops && !regions[0].returns;
}

/* One pass of handing each region's evidence back to those that lead to it. */
static bool spread_evidence(struct code_flow *flow)
{
	bool has_changed = false;

	for (size_t i = flow->edges.count; i-- > 0;) {
		struct region *from = &flow->regions.items[flow->edges.items[i].from];
		const struct region *to = &flow->regions.items[flow->edges.items[i].to];

		has_changed |= to->returns > from->returns || to->rejoined < from->rejoined;
		from->returns |= to->returns;
		from->rejoined = MIN(from->rejoined, to->rejoined);
	}
	return has_changed;
}

void code_regions_weigh(struct code_flow *flow)
{
	struct region *regions = flow->regions.items;

	for (int pass = 0; pass < MOST_PASSES && spread_evidence(flow); pass++)
		;
	for (size_t i = flow->regions.count; i-- > 1;) {
		if (!is_proven(regions, i) && !is_plausible(&regions[i]))
			regions[regions[i].parent].leads_astray = true;
		if (regions[i].is_aligned && !regions[i].calls_badly && !regions[i].is_case &&
		    regions[i].head == regions[i].seed)
			regions[regions[i].parent].is_aligned = true;
	}
	for (size_t i = 0; i < flow->regions.count; i++)
		regions[i].is_kept = deserves_keeping(flow, i);
}
