#include "format/input/other_kinds.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "format/input/text_reader.h"

#define THEN_READ " | cprof report -"

struct kind {
	const char *name, *cure;
};

static const struct kind perf_data = { "a perf.data file",
				       "convert it with: perf script -i FILE" THEN_READ };
static const struct kind jfr = {
	"a Java Flight Recorder (JFR) file",
	"convert it with async-profiler's: jfrconv -o collapsed FILE out.collapsed"
};
static const struct kind legacy_pprof = {
	"a pprof profile in a legacy format",
	"convert it with: go tool pprof -proto [PROGRAM] FILE > out.pb.gz"
};
static const struct kind cpuprofile = {
	"a .cpuprofile of V8",
	"convert it with: jq -r 'INDEX(.nodes[]; .id) as $n | "
	"(reduce .samples[] as $s ({}; .[\"\\($s)\"] += 1)) as $c | def f: .callFrame.functionName as $f | "
	"\"\\($f) \\($c[\"\\(.id)\"] // 0)\", $f + \";\" + ($n[\"\\(.children[]?)\"] | f); .nodes[0] | f' FILE" THEN_READ
};
static const struct kind old_cpuprofile = {
	"a .cpuprofile of an old V8",
	"convert it with: jq -r 'def f: .functionName as $f | \"\\($f) \\(.hitCount)\", $f + \";\" + (.children[] | f); .head | f' FILE" THEN_READ
};
static const struct kind packed = { "packed with zstd, xz or zip", "unpack it first" };
static const struct kind macos_sample = {
	"the text of macOS's sample",
	"convert it with FlameGraph's: awk -f stackcollapse-sample.awk FILE" THEN_READ
};
static const struct kind json = { "JSON", "export the profile as pprof or as folded stacks" };
static const struct kind markup = { "XML, SVG or HTML", "give the profile that it was made from" };
static const struct kind callgrind = { "a callgrind file, which holds no stacks",
				       "read it with: callgrind_annotate FILE" };
static const struct kind dtrace = {
	"DTrace's text", "convert it with FlameGraph's: stackcollapse.pl FILE" THEN_READ
};
static const struct kind perf_report = { "the text of perf report",
					 "give that of perf script: perf script" THEN_READ };

/* clang-format off */
#define MAGIC(bytes, kind) { bytes, sizeof(bytes) - 1, &(kind) }

static const struct {
	const char *bytes;
	size_t size;
	const struct kind *kind;
} magics[] = {
	MAGIC("PERFILE2\x68\0", perf_data),
	MAGIC("PERFILE2\x10\0", perf_data), /* written to a pipe */
	MAGIC("2ELIFREP\0", perf_data),
	MAGIC("FLR\0", jfr),
	/* gperftools' CPU profile starts with the words 0 and 3, of either size and byte order. */
	MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0", legacy_pprof),
	MAGIC("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3", legacy_pprof),
	MAGIC("\0\0\0\0\3\0\0\0", legacy_pprof),
	MAGIC("\0\0\0\0\0\0\0\3", legacy_pprof),
	MAGIC("\x28\xb5\x2f\xfd", packed),
	MAGIC("\xfd" "7zXZ\0", packed),
	MAGIC("PK\3\4", packed),
};

/* For the start of a text, from its first character that is not blank. */
static const struct {
	const char *pattern;
	const struct kind *kind;
	bool ends_in_number; /* its first line, as does that of folded text */
} patterns[] = {
	{ "heap profile: *: *\\[*", &legacy_pprof, false },
	{ "heap_v2/[0-9]*", &legacy_pprof, false },
	{ "--- @(heapz|contention|mutex|threadz|Thread |growthz|symbol)*", &legacy_pprof, false },
	{ "@(goroutine|threadcreate) profile: total +([0-9])?(\r)\n*", &legacy_pprof, true },
	{ "{*\"nodes\"*\"callFrame\"*", &cpuprofile, false },
	{ "{*\"head\"*\"functionName\"*", &old_cpuprofile, false },
	{ "{*\":*", &json, false },
	{ "[[][{ \r\n]*\":*", &json, false },
	{ "<@([?]xml |!DOCTYPE |!doctype |svg |html>)*", &markup, false },
	{ "@(# callgrind format|events: )*", &callgrind, false },
	{ "version: 1\ncreator: *", &callgrind, true },
	{ "Analysis of sampling *", &macos_sample, false },
	{ "*CPU     ID                    FUNCTION:NAME*", &dtrace, false },
	{ "#*\n# Samples: * of event*", &perf_report, false },
};
/* clang-format on */

/* Its first line may be a stray one, which looks like anything. */
static bool has_folded_stack(struct span text)
{
	while (text.size) {
		struct span line = span_trim(span_split(&text, '\n'));

		if (span_contains(line, ";") && text_reader_ends_in_count(line))
			return true;
	}
	return false;
}

static const struct kind *find_kind(struct span file)
{
	char head[OTHER_KINDS_HEAD_SIZE];
	bool may_be_folded;

	for (size_t i = 0; i < ARRAY_SIZE(magics); i++)
		if (file.size >= magics[i].size &&
		    !memcmp(file.data, magics[i].bytes, magics[i].size))
			return magics[i].kind;
	span_drop_prefix(&file, "\xef\xbb\xbf");
	span_take_first(&file, SPAN_BLANKS "\n");
	(void)text_format(head, sizeof(head), "%.*s", (int)MIN(file.size, sizeof(head) - 1),
			  file.size ? file.data : "");
	if (has_folded_stack(span_between(head, strrchr(head, '\n') ?: head)))
		return NULL;
	may_be_folded = text_reader_ends_in_count(span_trim(span_split(&file, '\n')));
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if ((!may_be_folded || patterns[i].ends_in_number) &&
		    !fnmatch(patterns[i].pattern, head, FNM_EXTMATCH))
			return patterns[i].kind;
	return NULL;
}

int other_kinds_refuse(struct span file, const char *name)
{
	const struct kind *kind = find_kind(file);

	return kind ? log_error(-EINVAL, "cprof does not read %s, which is %s; %s", name,
				kind->name, kind->cure) :
		      0;
}
