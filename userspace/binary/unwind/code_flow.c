#include "binary/unwind/code_flow.h"

#include "binary/unwind/code_regions.h"
#include "binary/unwind/unwind_roots.h"

#define MOST_VISITS (128 << 10)
#define MOST_WAITS 7
#define LONGEST_PADDING 64
#define NONE UINT32_MAX

static struct region *current_region(struct code_flow *flow)
{
	return &flow->regions.items[flow->regions.count - 1];
}

static bool check(struct code_flow *flow, int err)
{
	if (err)
		flow->map.layer.error = err;
	return !err;
}

bool code_flow_is_spent(const struct code_flow *flow)
{
	return flow->steps >= flow->most_steps || flow->map.layer.error;
}

bool code_flow_decode(struct code_flow *flow, uint64_t address, struct instruction *instruction)
{
	if (code_flow_is_spent(flow) || code_map_cell(&flow->map, address)->kind != CELL_FREE)
		return false;
	flow->steps++;
	if (!instruction_decode(code_image_peek(flow->map.image, address), address, instruction))
		return false;
	for (unsigned int i = 1; i < instruction->size; i++)
		if (code_map_cell(&flow->map, address + i)->kind != CELL_FREE)
			return false;
	return true;
}

uint64_t code_flow_skip_padding(struct code_flow *flow, uint64_t address)
{
	struct instruction instruction;

	while (code_flow_decode(flow, address, &instruction) &&
	       (instruction.flow == FLOW_PADDING || instruction.flow == FLOW_TRAP))
		address += instruction.size;
	return address;
}

void code_flow_add_start(struct code_flow *flow, uint64_t address)
{
	struct code_cell *cell = code_map_cell(&flow->map, address);

	if (cell->kind == CELL_FREE && !cell->is_start)
		check(flow, array_push(&flow->starts, address));
	cell->is_start = true;
}

static bool add_visit(struct code_flow *flow, uint64_t address, const struct frame_state *state)
{
	struct visit visit = { address, .state = *state, .region = flow->regions.count - 1 };
	uint32_t number = flow->visits.count;

	if (number >= MOST_VISITS || !code_flow_decode(flow, address, &visit.instruction) ||
	    !check(flow, array_push(&flow->visits, visit)))
		return false;
	code_map_mark(&flow->map, address, visit.instruction.size, CELL_INSIDE, 0);
	code_map_mark(&flow->map, address, 1, CELL_VISITED, number);
	return check(flow, array_push(&flow->pending, number));
}

static bool revisit(struct code_flow *flow, uint32_t number, const struct frame_state *state,
		    bool is_certain)
{
	struct visit *visit = &flow->visits.items[number];
	struct region *owner = &flow->regions.items[visit->region];
	struct frame_state before = visit->state;

	if (!frame_state_meet(&visit->state, state)) {
		/* A jump outweighs the assumption that a call before its target returns. */
		if (is_certain && visit->region && owner != current_region(flow) &&
		    owner->head == visit->address) {
			code_map_cell(&flow->map, owner->seed)->is_cut = true;
			flow->must_restart = true;
		}
		return false;
	}
	owner->loops |= owner != current_region(flow) && is_certain &&
			visit->address < current_region(flow)->seed;
	if (owner != current_region(flow))
		check(flow, array_push(&flow->edges,
				       (struct edge){ flow->regions.count - 1, visit->region }));
	return !memcmp(&before, &visit->state, sizeof(before)) ||
	       check(flow, array_push(&flow->pending, number));
}

static bool may_leave(struct code_flow *flow, const struct frame_state *state)
{
	return frame_state_is_balanced(state) &&
	       frame_state_has_restored(state, &current_region(flow)->state);
}

/* Control comes to an address in a state. False on a contradiction. */
static bool arrive(struct code_flow *flow, uint64_t address, const struct frame_state *state,
		   bool is_jump)
{
	struct code_cell cell = *code_map_cell(&flow->map, address);
	bool agrees;

	if (cell.kind == CELL_VISITED)
		return revisit(flow, cell.number, state, is_jump);
	if (cell.kind == CELL_SETTLED)
		agrees = frame_state_agrees(
			state, intern_data(&flow->map.layer.table->rules, cell.number));
	else if (cell.is_start && address != flow->start)
		agrees = may_leave(flow, state);
	else
		return add_visit(flow, address, state);
	/* A call that never returns is followed by the next function, whatever the state. */
	current_region(flow)->returns |=
		agrees && (is_jump || address != current_region(flow)->head);
	return agrees;
}

/*
 * gcc leaves the stack misaligned for a callee that it sees has no need. That is none in another
 * file, and none that exits. On arm64 the stack is always aligned, so that this tells nothing.
 */
static bool demands_alignment(struct code_flow *flow, const struct instruction *call)
{
	struct code_cell callee;

	if (!FRAME_ENTRY_HEIGHT || call->flow != FLOW_CALL)
		return false;
	callee = *code_map_cell(&flow->map, call->target);
	return callee.kind == CELL_SETTLED && callee.number && !callee.returns;
}

static bool process(struct code_flow *flow, uint32_t number)
{
	struct visit visit = flow->visits.items[number];
	uint64_t next = visit.address + visit.instruction.size;
	struct region *region = current_region(flow);
	bool is_balanced = may_leave(flow, &visit.state);

	if (flow->is_guess && visit.state.sp_height != FRAME_UNKNOWN &&
	    visit.state.sp_height < FRAME_ENTRY_HEIGHT)
		return false;
	if (instruction_is_call(&visit.instruction) && !visit.has_returned) {
		region->calls_well |= frame_state_may_call(&visit.state);
		region->is_aligned |= frame_state_may_call(&visit.state) &&
				      visit.state.sp_height != FRAME_UNKNOWN &&
				      demands_alignment(flow, &visit.instruction);
		region->calls_badly |= !frame_state_may_call(&visit.state);
	}
	frame_state_step(&visit.state, &visit.instruction);
	switch (visit.instruction.flow) {
	case FLOW_RETURN:
		if (!is_balanced)
			flow->regions.items[region->parent].leads_astray = true;
		region->returns |= is_balanced;
		return is_balanced;
	case FLOW_JUMP_INDIRECT:
		region->returns |= is_balanced && !frame_state_is_balanced(&region->state);
		return true;
	case FLOW_TRAP:
		return true;
	case FLOW_JUMP:
		return arrive(flow, visit.instruction.target, &visit.state, true);
	case FLOW_BRANCH:
		code_map_cell(&flow->map, visit.instruction.target)->is_label = true;
		return arrive(flow, visit.instruction.target, &visit.state, true) &&
		       arrive(flow, next, &visit.state, false);
	case FLOW_CALL:
	case FLOW_CALL_INDIRECT:
	case FLOW_SYSCALL:
		return !visit.has_returned || arrive(flow, next, &visit.state, false);
	default:
		return arrive(flow, next, &visit.state, false);
	}
}

static void take_back(struct code_flow *flow, size_t first_visit)
{
	while (flow->visits.count > first_visit) {
		const struct visit *visit = &flow->visits.items[--flow->visits.count];

		code_map_mark(&flow->map, visit->address, visit->instruction.size, CELL_FREE, 0);
	}
}

/* Follows all that is certain from a region's seed. False if that had to be taken back. */
static bool explore(struct code_flow *flow, struct region region)
{
	size_t first_visit = flow->visits.count, first_edge = flow->edges.count;
	bool holds;

	region.head = code_flow_skip_padding(flow, region.seed);
	region.rejoined = flow->regions.count;
	if (!check(flow, array_push(&flow->regions, region)))
		return false;
	check(flow, array_push(&flow->edges, (struct edge){ region.parent, region.rejoined }));
	flow->pending.count = 0;
	holds = arrive(flow, region.seed, &region.state, false);
	while (holds && flow->pending.count)
		holds = ++flow->steps < flow->most_steps &&
			process(flow, flow->pending.items[--flow->pending.count]);
	if (!holds) {
		take_back(flow, first_visit);
		flow->regions.count--;
		flow->edges.count = first_edge;
	}
	return holds;
}

static uint64_t callee_of(const struct visit *visit)
{
	return visit->instruction.flow == FLOW_CALL ? visit->instruction.target : 0;
}

/*
 * A call with no frame is what the middle of a function looks like to a wrong guess. If that call
 * never returns, the next function would seem to prove the guess.
 */
static bool needs_known_callee(const struct code_flow *flow, const struct visit *visit)
{
	return flow->is_guess && instruction_is_call(&visit->instruction) &&
	       visit->state.sp_height == FRAME_ENTRY_HEIGHT;
}

static bool may_return(struct code_flow *flow, const struct visit *visit)
{
	struct code_cell callee = { 0 };

	if (instruction_is_call(&visit->instruction) && !visit->state.slots[FRAME_RA])
		return false;
	if (callee_of(visit))
		callee = *code_map_cell(&flow->map, callee_of(visit));
	if (needs_known_callee(flow, visit))
		return callee.returns;
	return visit->instruction.flow == FLOW_SYSCALL ||
	       (instruction_is_call(&visit->instruction) && !callee.never_returns);
}

static void try_return(struct code_flow *flow, uint32_t number)
{
	const struct visit *visit = &flow->visits.items[number];
	struct region region = { .seed = visit->address + visit->instruction.size,
				 .callee = callee_of(visit),
				 .state = visit->state,
				 .parent = visit->region };
	bool has_returned;

	if (!may_return(flow, visit) || code_map_cell(&flow->map, region.seed)->is_cut)
		return;
	frame_state_step(&region.state, &visit->instruction);
	has_returned = explore(flow, region);
	flow->visits.items[number].has_returned = has_returned;
}

/* Code that follows the function's own, and that nothing reaches, may be a case of a switch. */
static void try_case(struct code_flow *flow, uint32_t number, uint32_t dispatch)
{
	const struct visit *visit = &flow->visits.items[number];
	uint64_t next = visit->address + visit->instruction.size;
	struct code_cell cell;

	if (!instruction_is_final(&visit->instruction) &&
	    !(instruction_is_call(&visit->instruction) && !visit->has_returned))
		return;
	next = code_flow_skip_padding(flow, next);
	cell = *code_map_cell(&flow->map, next);
	visit = &flow->visits.items[dispatch];
	if (cell.kind == CELL_FREE && !cell.is_start && !cell.is_cut)
		explore(flow, (struct region){ .seed = next,
					       .state = visit->state,
					       .parent = visit->region,
					       .is_case = true });
}

static bool is_dispatch(const struct visit *visit)
{
	return visit->instruction.flow == FLOW_JUMP_INDIRECT &&
	       !frame_state_is_balanced(&visit->state);
}

static void explore_function(struct code_flow *flow)
{
	uint32_t calls = 0, cases = 0, dispatch = NONE;

	take_back(flow, 0);
	flow->regions.count = flow->edges.count = 0;
	flow->must_restart = false;
	explore(flow, (struct region){ .seed = flow->start, .state = frame_state_at_entry() });
	while (!flow->must_restart) {
		if (calls < flow->visits.count) {
			if (dispatch == NONE && is_dispatch(&flow->visits.items[calls]))
				dispatch = calls;
			try_return(flow, calls++);
		} else if (dispatch != NONE && cases < flow->visits.count) {
			try_case(flow, cases++, dispatch);
		} else {
			break;
		}
	}
}

static bool is_kept(const struct code_flow *flow, const struct visit *visit)
{
	return flow->regions.items[visit->region].is_kept;
}

/* Lists a callee that is yet to be analysed, above the function in hand. */
static void wait_for(struct code_flow *flow, uint64_t callee, size_t listed)
{
	if (!callee || code_map_cell(&flow->map, callee)->kind != CELL_FREE)
		return;
	if (flow->starts.count == listed)
		check(flow, array_push(&flow->starts, flow->start));
	code_map_cell(&flow->map, callee)->is_start = true;
	check(flow, array_push(&flow->starts, callee));
}

/* Puts the function off if more of it might be kept once its callees are known to return. */
static bool wait_for_callees(struct code_flow *flow)
{
	struct code_cell *start = code_map_cell(&flow->map, flow->start);
	size_t listed = flow->starts.count;

	if (start->waits == MOST_WAITS || !flow->regions.count)
		return false;
	start->waits++;
	array_for_each(visit, &flow->visits)
		if (needs_known_callee(flow, visit) ||
		    (!is_kept(flow, visit) && flow->regions.items[0].is_kept &&
		     !flow->regions.items[0].returns && frame_state_may_call(&visit->state)))
			wait_for(flow, callee_of(visit), listed);
	array_for_each(region, &flow->regions)
		if (!region->is_kept && !region->calls_badly &&
		    flow->regions.items[region->parent].is_kept)
			wait_for(flow, region->callee, listed);
	return flow->starts.count > listed;
}

static uint64_t find_end(struct code_flow *flow)
{
	uint64_t end = flow->start;

	for (uint64_t address = end;; address = code_flow_skip_padding(flow, end)) {
		struct code_cell cell = *code_map_cell(&flow->map, address);
		const struct visit *visit;

		if (cell.kind != CELL_VISITED || address - end > LONGEST_PADDING)
			return end;
		visit = &flow->visits.items[cell.number];
		if (!is_kept(flow, visit))
			return end;
		end = address + visit->instruction.size;
	}
}

static void note_call(struct code_flow *flow, const struct visit *call)
{
	struct code_cell *callee = code_map_cell(&flow->map, call->instruction.target);
	struct code_cell next = *code_map_cell(
		&flow->map, code_flow_skip_padding(flow, call->address + call->instruction.size));

	code_flow_add_start(flow, call->instruction.target);
	if (!call->has_returned && !callee->returns && next.is_start &&
	    frame_state_may_call(&call->state))
		callee->never_returns = true;
}

static void settle(struct code_flow *flow)
{
	struct unwind_rule last = { .kind = UNWIND_NONE };
	uint32_t id = 0;

	array_for_each(visit, &flow->visits) {
		struct unwind_rule rule = frame_state_rule(&visit->state);

		if (memcmp(&rule, &last, sizeof(rule)) != 0)
			id = unwind_layer_intern(&flow->map.layer, &rule);
		last = rule;
		code_map_mark(&flow->map, visit->address, visit->instruction.size,
			      is_kept(flow, visit) ? CELL_SETTLED : CELL_FREE, id);
	}
	array_for_each(visit, &flow->visits) {
		if (unwind_roots_is_of_interest(&visit->instruction))
			check(flow, array_push(&flow->syscalls, visit->address));
		if (is_kept(flow, visit) && visit->instruction.flow == FLOW_CALL)
			note_call(flow, visit);
	}
	flow->visits.count = 0;
}

uint64_t code_flow_analyse(struct code_flow *flow, uint64_t start)
{
	uint64_t end;

	if (code_map_cell(&flow->map, start)->kind != CELL_FREE)
		return start;
	flow->start = start;
	flow->is_guess = !code_map_cell(&flow->map, start)->is_start;
	do
		explore_function(flow);
	while (flow->must_restart);
	code_regions_weigh(flow);
	/* A path that was not followed to its end may have held a contradiction. */
	if (code_flow_is_spent(flow) || wait_for_callees(flow))
		take_back(flow, 0);
	if (flow->visits.count && flow->regions.items[0].returns)
		code_map_cell(&flow->map, start)->returns = true;
	end = find_end(flow);
	settle(flow);
	return end;
}

void code_flow_free(struct code_flow *flow)
{
	array_free(&flow->starts);
	array_free(&flow->syscalls);
	array_free(&flow->visits);
	array_free(&flow->regions);
	array_free(&flow->edges);
	array_free(&flow->pending);
}
