#include <criterion/criterion.h>

#include "base/macros.h"
#include "resolve/runtime/runtime.h"

Test(runtime, is_known_by_the_name_of_a_mapped_file)
{
	static const char *const cases[][2] = {
		{ "/usr/lib/jvm/17/lib/server/libjvm.so", "the JVM" },
		{ "/usr/local/bin/node (deleted)", "node" },
		{ "/usr/lib/libnode.so.108", "node" },
		{ "/usr/bin/python3.12", "Python" },
		{ "/usr/lib/libpython3.11.so.1.0", "Python" },
		{ "/usr/lib/libruby-3.3.so.3.3.8", "Ruby" },
		{ "/usr/share/dotnet/libcoreclr.so", ".NET" },
		{ "/usr/lib/erlang/erts-13/bin/beam.smp", "Erlang" },
		{ "/usr/bin/node_exporter", "" },
		{ "/opt/node/libc.so.6", "" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct runtime *runtime = runtime_of_path(cases[i][0]);

		cr_expect_str_eq(runtime ? runtime->name : "", cases[i][1]);
	}
}
