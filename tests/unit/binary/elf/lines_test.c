/* Source lines and inlined calls, with LLVM's addr2line as the judge. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "tests/unit/sample_files.h"

#define MAX_LINES 64

TestSuite(lines, .init = sample_folder_enter, .fini = sample_folder_leave);

static const char cpp_program[] =
	"#include <algorithm>\n#include <map>\n#include <vector>\n"
	"int unused(std::vector<long> &v) { std::stable_sort(v.begin(), v.end()); return v[0]; }\n"
	"int main(int count, char **words) {\n"
	"	std::vector<int> v(words[0], words[0] + count);\n"
	"	std::map<int, int> m;\n"
	"	std::sort(v.begin(), v.end());\n"
	"	for (int x : v) m[x]++;\n"
	"	return m.size();\n"
	"}\n";

/* The judge prints a function and a place for each frame. Returns how many frames it had. */
static size_t compare_frames(const struct index *index, uint64_t address, char **judged)
{
	struct index_line lines[MAX_LINES];
	size_t count = index_find_lines(index, address, lines, MAX_LINES), seen = 0;
	char place[256];

	for (; **judged && !text_starts_with(*judged, "0x"); seen++) {
		const char *function = strsep(judged, "\n");
		char *wanted = strsep(judged, "\n");

		wanted[strcspn(wanted, " ")] = 0;
		if (!seen && !count && text_ends_with(wanted, ":0"))
			return 0;
		if (seen >= count ||
		    text_format(place, sizeof(place), "%s:%u", text_basename(lines[seen].source),
				lines[seen].line) ||
		    strcmp(place, wanted) != 0)
			cr_assert_fail("%" PRIx64 ": frame %zu is not at %s", address, seen,
				       wanted);
		if (lines[seen].function && text_starts_with(function, "_Z") &&
		    strcmp(lines[seen].function, function) != 0)
			cr_assert_fail("%" PRIx64 ": frame %zu is not %s", address, seen, function);
	}
	if (seen != count || lines[count - 1].function)
		cr_assert_fail("%" PRIx64 " has %zu frames, not %zu", address, count, seen);
	return count;
}

/* Compares every `step`th byte of .text. Returns how many addresses were in inlined code. */
static size_t compare_with_judge(const char *path, const char *debug, unsigned int step)
{
	const struct index *index = sample_index(path, debug, true);
	char *judged = sample_run(
		"set -- $(objdump -h %s | awk '$2 == \".text\" { print \"0x\" $4, \"0x\" $3 }'); "
		"seq $(($1)) %u $(($1 + $2 - 1)) | xargs printf '%%x\\n' | "
		"llvm-addr2line -a -f -i -s -e %s",
		path, step, debug ? debug : path);
	size_t inlined = 0;

	cr_assert_eq(index_flaws(index), 0);
	while (*judged)
		inlined += compare_frames(index, strtoull(strsep(&judged, "\n"), NULL, 16),
					  &judged) > 1;
	return inlined;
}

Test(lines, gcc_s_dwarf_4_agrees_with_the_judge_after_code_was_discarded)
{
	sample_write("a.cc", cpp_program);
	sample_run("g++ -O2 -gdwarf-4 -ffunction-sections -Wl,--gc-sections a.cc -o a");
	cr_assert_gt(compare_with_judge("a", NULL, 1), 1000);
}

Test(lines, clang_s_dwarf_5_agrees_with_the_judge)
{
	sample_write("a.cc", cpp_program);
	sample_run("clang++ -O2 -gdwarf-5 -fuse-ld=lld a.cc -o a");
	cr_assert_gt(compare_with_judge("a", NULL, 1), 1000);
}

Test(lines, libc_s_compressed_debug_file_agrees_with_the_judge)
{
	sample_run("ln -s $(cc -print-file-name=libc.so.6) libc && ln -s /usr/lib/debug/.build-id/"
		   "$(readelf -n libc | sed -n 's|.*Build ID: \\(..\\)|\\1/|p').debug debug");
	cr_assert_gt(compare_with_judge("libc", "debug", 199), 500);
}

Test(lines, a_discarded_function_of_a_split_unit_lends_none_to_real_code)
{
	const struct index *index;
	struct index_line line;
	size_t found = 0;

	sample_run(
		"(echo 'volatile int v; void unused(void) {'; yes 'v++;' | head -n 500; "
		"echo '} int main(void) {'; yes 'v++;' | head -n 1000; echo '}') >a.c && "
		"gcc -g -gsplit-dwarf -ffunction-sections -pie -fpie -Wl,--gc-sections a.c -o a");
	index = sample_index("a", NULL, true);
	for (uint64_t start = sample_address("a", "main"), i = 0; i < 15000; i++) {
		if (!index_find_lines(index, start + i, &line, 1))
			continue;
		cr_assert_geq(line.line, 502);
		found++;
	}
	cr_assert_gt(found, 1000);
}

Test(lines, they_are_left_out_unless_asked_for)
{
	struct index_line line;
	uint64_t address;

	sample_write("a.c", "int main(void)\n{\n\treturn 0;\n}\n");
	sample_run("cc -g a.c -o a");
	address = sample_address("a", "main");
	cr_assert_eq(index_find_lines(sample_index("a", NULL, true), address, &line, 1), 1);
	cr_assert_eq(index_find_lines(sample_index("a", NULL, false), address, &line, 1), 0);
}

Test(lines, damaged_dwarf_costs_the_lines_and_not_the_names)
{
	const struct index *index;

	sample_write("a.c", "int main(void) { return 0; }");
	sample_run("cc -g a.c -o a && objcopy --update-section .debug_info=a.c a");
	index = sample_index("a", NULL, true);
	cr_assert(index_defines(index, "main"));
	cr_assert_eq(index_flaws(index), INDEX_FLAW_NO_LINES);
}
