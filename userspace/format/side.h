/* The two profiles of a diff. */
#pragma once

enum side {
	SIDE_AFTER, /* also the only side of one profile */
	SIDE_BEFORE,
	SIDE_COUNT,
};
