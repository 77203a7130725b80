#include "screen/flame.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"

/* A stack, in the order of the levels. */
struct path {
	const uint32_t *top;
	uint32_t depth;
	uint32_t name; /* at the level that is being split */
	uint64_t value;
	bool has_root; /* first, or if it is inverted last */
};

struct layout {
	struct flame *flame;
	const struct stack_set *stacks;
	ARRAY(struct path) paths;
	ptrdiff_t step;
	int columns;
};

/* Callees start at the outermost call of the focus, and callers at the innermost. */
static int add_path(struct layout *layout, const struct stack_entry *entry, const uint32_t *focus)
{
	size_t at = layout->step > 0 ? 0 : entry->depth - 1;

	while (focus && at < entry->depth && (!at || entry->names[at] != *focus))
		at += layout->step;
	if (at >= entry->depth)
		return 0;
	return array_push(&layout->paths,
			  (struct path){ entry->names + at,
					 layout->step > 0 ? entry->depth - at : at + 1, 0,
					 entry->values[SIDE_AFTER], layout->step < 0 || !at });
}

static int compare_paths(const void *left, const void *right)
{
	return COMPARE(((const struct path *)left)->name, ((const struct path *)right)->name);
}

static int compare_boxes(const void *left, const void *right)
{
	const struct flame_box *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: strcmp(a->name, b->name);
}

static struct flame_box box_of(const struct layout *layout, uint32_t parent, size_t first)
{
	const struct flame_box *above = &layout->flame->boxes.items[parent];
	const struct path *path = &layout->paths.items[first];
	const char *name = stack_set_name(layout->stacks, path->name);
	bool is_root = path->has_root && above->level == (layout->step > 0 ? 0 : path->depth - 1);

	return (struct flame_box){
		name,
		is_root ? FRAME_MARKER : layout->stacks->names.kinds.items[path->name],
		!is_root,
		above->level + 1,
		parent,
		above->key * 31 + hash_bytes(name, strlen(name)),
		.first = first,
	};
}

/* Adds a box for each name below the parent, the widest first. */
static int split(struct layout *layout, uint32_t parent)
{
	struct flame *flame = layout->flame;
	const struct flame_box above = flame->boxes.items[parent];
	struct path *paths = layout->paths.items;
	size_t old_count = flame->boxes.count, end = above.first + above.count;
	bool is_sorted = true;

	for (size_t i = above.first; i < end; i++) {
		paths[i].name = above.level < paths[i].depth ?
					paths[i].top[layout->step * (ptrdiff_t)above.level] :
					NAME_NONE;
		is_sorted &= i == above.first || paths[i - 1].name <= paths[i].name;
	}
	if (!is_sorted)
		qsort(paths + above.first, above.count, sizeof(*paths), compare_paths);
	for (size_t i = above.first; i < end && paths[i].name != NAME_NONE; i++) {
		if ((i == above.first || paths[i].name != paths[i - 1].name) &&
		    array_push(&flame->boxes, box_of(layout, parent, i)))
			return -ENOMEM;
		flame->boxes.items[flame->boxes.count - 1].count++;
		flame->boxes.items[flame->boxes.count - 1].value += paths[i].value;
	}
	qsort(flame->boxes.items + old_count, flame->boxes.count - old_count, sizeof(above),
	      compare_boxes);
	return 0;
}

/* Keeps the one new box that the zoom names. Returns the rest of the zoom, or NULL. */
static const char *follow_zoom(struct layout *layout, size_t first, const char *zoom)
{
	struct flame *flame = layout->flame;
	size_t size = strcspn(zoom, "\n");

	for (size_t i = first; i < flame->boxes.count; i++) {
		struct flame_box box = flame->boxes.items[i];

		if (strlen(box.name) != size || strncmp(box.name, zoom, size) != 0)
			continue;
		box.width = layout->columns;
		flame->boxes.items[first] = box;
		flame->boxes.count = first + 1;
		return zoom + size + 1;
	}
	flame->boxes.count = first;
	return NULL;
}

/* Gives the new boxes their columns, and drops those that would have less than one. */
static void place(struct layout *layout, size_t first, uint64_t start, uint64_t whole)
{
	struct flame *flame = layout->flame;
	double scale = layout->columns / (double)whole;

	for (size_t i = first; i < flame->boxes.count; i++) {
		struct flame_box *box = &flame->boxes.items[i];

		box->start = start;
		box->column = (int)((double)start * scale + 0.5);
		start += box->value;
		box->width = (int)((double)start * scale + 0.5) - box->column;
		if ((double)box->value * scale < 1)
			flame->boxes.count = i;
	}
}

int flame_lay_out(struct flame *flame, const struct stack_set *stacks,
		  const struct flame_view *view, int columns)
{
	struct layout layout = { flame, stacks, .step = view->is_inverted ? -1 : 1,
				 .columns = columns };
	struct flame_box all = { "all", FRAME_MARKER, .key = 1, .width = columns };
	const char *zoom = view->zoom ?: "";
	uint32_t focus = NAME_NONE;
	uint64_t whole = 0;
	int err = 0;

	flame->boxes.count = 0;
	if (view->focus &&
	    !intern_find(&stacks->names.texts, view->focus, strlen(view->focus), &focus))
		return 0;
	array_for_each(entry, &stacks->entries)
		err = err ?: add_path(&layout, entry, view->focus ? &focus : NULL);
	array_for_each(path, &layout.paths)
		all.value += path->value;
	all.count = layout.paths.count;
	if (!err && all.value)
		err = array_push(&flame->boxes, all);
	for (size_t at = 0; !err && zoom && at < flame->boxes.count; at++) {
		size_t first = flame->boxes.count;

		err = split(&layout, at);
		if (*zoom) {
			zoom = follow_zoom(&layout, first, zoom);
		} else {
			whole = whole ?: flame->boxes.items[at].value;
			place(&layout, first, flame->boxes.items[at].start, whole);
		}
	}
	array_free(&layout.paths);
	return err;
}

size_t flame_neighbour(const struct flame *flame, size_t box, int right, int down)
{
	const struct flame_box *boxes = flame->boxes.items;
	size_t next = box + right;

	if (down < 0)
		return boxes[box].parent;
	for (size_t child = box + 1; down && child < flame->boxes.count; child++)
		if (boxes[child].parent == box)
			return child;
	return next < flame->boxes.count && boxes[next].level == boxes[box].level ? next : box;
}

void flame_append_path(const struct flame *flame, size_t box, struct buffer *out)
{
	const struct flame_box *boxes = flame->boxes.items;
	size_t size = 0;
	char *end;

	for (size_t at = box; at; at = boxes[at].parent)
		size += strlen(boxes[at].name) + 1;
	end = buffer_reserve(out, size);
	if (!end)
		return;
	end += size;
	for (size_t at = box; at; at = boxes[at].parent) {
		*--end = '\n';
		end -= strlen(boxes[at].name);
		memcpy(end, boxes[at].name, strlen(boxes[at].name));
	}
	buffer_resize(out, out->size + size);
}
