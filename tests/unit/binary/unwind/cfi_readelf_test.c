/* Every row that readelf prints for some large libraries, against the table. */
#include "base/macros.h"
#include "binary/unwind/unwind_table.h"
#include "tests/unit/system_library.h"

#define MOST_COLUMNS 128

#ifdef UNWIND_X86_64
static const char *const register_names[] = {
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"
};
#endif

struct comparison {
	struct unwind_table table;
	int ra_column, fp_column, bx_column, sp_column;
	uint64_t end; /* of the FDE in hand; 0 in a CIE */
	size_t rows, overridden;
};

static int register_number(const char *name)
{
#ifdef UNWIND_X86_64
	for (size_t i = 0; i < ARRAY_SIZE(register_names); i++)
		if (!strncmp(name, register_names[i], 3))
			return (int)i;
#endif
	return name[0] == 's' ? UNWIND_REG_SP : (int)strtol(name + 1, NULL, 10);
}

/* A register's name follows its number in brackets, and is no column. */
static size_t split(char *line, char **words)
{
	size_t count = 0;
	char *rest;

	for (char *word = strtok_r(line, " \n", &rest); word && count < MOST_COLUMNS;
	     word = strtok_r(NULL, " \n", &rest))
		if (word[0] != '(')
			words[count++] = word;
	return count;
}

static void read_heading(struct comparison *comparison, char **words, size_t count)
{
	comparison->ra_column = comparison->fp_column = comparison->bx_column = 0;
	comparison->sp_column = 0;
	for (int i = 2; i < (int)count; i++) {
		if (!strcmp(words[i], "ra"))
			comparison->ra_column = i;
		else if (strchr("rs", words[i][0]) || (words[i][0] == 'x' && words[i][1] != 'm')) {
			int number = register_number(words[i]);

			comparison->fp_column = number == UNWIND_REG_FP ? i : comparison->fp_column;
			comparison->bx_column = number == UNWIND_REG_BX ? i : comparison->bx_column;
			comparison->sp_column = number == UNWIND_REG_SP ? i : comparison->sp_column;
		}
	}
}

/* readelf prints "u" both for a register that was never mentioned and for an undefined one. */
static bool place_matches(char **words, int column, uint8_t place, int32_t offset)
{
	const char *word = column ? words[column] : "s";

	switch (word[0]) {
	case 'c':
		return place == UNWIND_AT_CFA && offset == strtol(word + 1, NULL, 10);
	case 'r':
		return place == UNWIND_IN_REG && offset == strtol(word + 1, NULL, 10);
	case 'e':
		return place == UNWIND_AT_FP || place == UNWIND_AT_SP;
	case 'u':
		return place == UNWIND_SAME || place == UNWIND_LOST;
	default:
		return place == UNWIND_SAME;
	}
}

static bool row_matches(struct comparison *comparison, char **words, const struct unwind_rule *rule)
{
	if (rule->kind == UNWIND_ROOT) {
		comparison->overridden +=
			!comparison->ra_column || words[comparison->ra_column][0] != 'u';
		return true;
	}
	if (rule->kind == UNWIND_SIGNAL)
		return !strcmp(words[1], "exp");
	if (rule->kind == UNWIND_UNSUPPORTED) /* longjmp and its kin load the stack pointer */
		return comparison->sp_column && words[comparison->sp_column][0] != 'u';
	if (!strcmp(words[1], "exp")) {
		if (rule->kind != UNWIND_DEREF && rule->kind != UNWIND_PLT)
			return false;
	} else if (rule->kind != UNWIND_OFFSET || rule->cfa_reg != register_number(words[1]) ||
		   rule->cfa_offset != strtol(strpbrk(words[1], "+-"), NULL, 10)) {
		return false;
	}
	return place_matches(words, comparison->ra_column, rule->ra_place, rule->ra_offset) &&
	       place_matches(words, comparison->fp_column, rule->fp_place, rule->fp_offset) &&
	       place_matches(words, comparison->bx_column, rule->bx_place, rule->bx_offset);
}

static bool matches_at(struct comparison *comparison, char **words, uint64_t address)
{
	return row_matches(comparison, words, unwind_table_find(&comparison->table, address));
}

/* A row holds until the next one, so both of its ends are checked once that is known. */
static void finish_row(struct comparison *comparison, char *row, uint64_t next)
{
	char *words[MOST_COLUMNS];
	uint64_t start;

	if (split(row, words) < 2)
		return;
	start = strtoull(words[0], NULL, 16);
	next = MIN(next, comparison->end);
	if (start < next) {
		if (!matches_at(comparison, words, start) ||
		    !matches_at(comparison, words, next - 1))
			cr_assert_fail("the row at %s differs", words[0]);
		comparison->rows++;
	}
	row[0] = '\0';
}

static void compare_output(struct comparison *comparison, FILE *output)
{
	char line[2048], row[sizeof(line)] = "", *words[MOST_COLUMNS];

	while (fgets(line, sizeof(line), output)) {
		const char *range = strstr(line, "..");

		if (strspn(line, "0123456789abcdef") == 16) {
			finish_row(comparison, row, strtoull(line, NULL, 16));
			memcpy(row, line, strlen(line) + 1);
			continue;
		}
		finish_row(comparison, row, UINT64_MAX);
		if (strstr(line, " LOC "))
			read_heading(comparison, words, split(line, words));
		else
			comparison->end = range ? strtoull(range + 2, NULL, 16) : 0;
	}
	finish_row(comparison, row, UINT64_MAX);
}

static void compare_library(const char *pattern, size_t least_rows)
{
	struct comparison comparison = { 0 };
	struct system_library library;
	FILE *output;

	system_library_open(&library, pattern);
	output = system_library_ask(&library, "readelf --debug-dump=no-follow-links,frames-interp");
	cr_assert_eq(unwind_table_build(&comparison.table, library.image.elf, NULL), 0);
	compare_output(&comparison, output);
	cr_assert_eq(pclose(output), 0);
	cr_assert_gt(comparison.rows, least_rows);
	cr_assert_lt(comparison.overridden, 16, "only makecontext's trampoline becomes a root");
	cr_assert_eq(comparison.table.damaged, 0);
	unwind_table_free(&comparison.table);
	system_library_close(&library);
}

Test(cfi_readelf, agrees_on_libc)
{
	compare_library("libc.so.6", 10000);
}

Test(cfi_readelf, agrees_on_libstdcxx)
{
	compare_library("libstdc++.so.6", 10000);
}

Test(cfi_readelf, agrees_on_libcrypto)
{
	compare_library("libcrypto.so.3", 30000);
}

Test(cfi_readelf, agrees_on_libllvm)
{
	compare_library("libLLVM-*.so*", 200000);
}
