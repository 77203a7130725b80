"""What Java's frames cost beside native ones. RUNS in the environment sets the number of runs."""

import subprocess
import tempfile
from pathlib import Path

import cost
from harness import workload
from pairs import compare, compare_samples, cprof, per_sample

NATIVE = [workload("deep-other")]
WARM_UP = 3
NO_INLINING = "-XX:CompileCommand=dontinline,*::*"

SPIN = """static volatile int sink;
    static void spin() { for (int i = 0; i < 1000; i++) sink++; }"""


def tower(folder: Path, depth: int, padding: str = "") -> list:
    """The end of a command that works below so many different methods, main and spin among them."""
    names = [f"level{level}{padding}" for level in range(depth - 2)]
    methods = "\n".join(f"static void {caller}() {{ {callee}(); sink++; }}"
                        for caller, callee in zip(names, [*names[1:], "spin"]))
    source = folder / f"Tower{depth}.java"
    source.write_text(f"""class {source.stem} {{ {SPIN} {methods}
        public static void main(String[] arguments) {{ for (;;) {names[0]}(); }} }}""")
    subprocess.run(["javac", source], check=True)
    return ["-XX:-UsePerfData", "-cp", folder, source.stem]


def main(folder: Path) -> None:
    def milliseconds(program: list) -> float:
        return 1e3 * cprof(program, folder, warm_up=WARM_UP)[0].cpu

    fifty = tower(folder, 50)
    cost.time_bpf_programs()
    memory = cprof(["java", *fifty], folder, warm_up=WARM_UP)[0].memory
    print(f"RSS plus maps, empty cache: {memory / cost.MB:.1f} MB")
    cprof(NATIVE, folder)
    for title, flags in (("compiled", []), ("compiled, never inlined", [NO_INLINING]),
                         ("interpreted", ["-Xint"])):
        compare_samples(f"50 Java frames ({title}) and with 50 native ones",
                        [["java", *flags, *fifty], NATIVE], folder, WARM_UP)
    worst = per_sample(["java", "-Xint", *tower(folder, 1100, "x" * 500)], folder, WARM_UP)
    print(f"BPF time of a sample with 1,024 interpreted methods with long names: {worst:.0f} us")
    compare("CPU of a run on the JVM and on the native program", "ms",
            lambda: (milliseconds(["java", *fifty]), milliseconds(NATIVE)))


with tempfile.TemporaryDirectory() as name:
    main(Path(name))
