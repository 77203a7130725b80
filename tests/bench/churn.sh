#!/bin/bash
# churn.sh WORKLOADS: all that could make a profiler grow, in the current folder, until a file
# `enough` appears there. A load that ends by itself is noted in `ended`.
# It must lead a process group, in a PID namespace of its own.
workloads=$1
sources=$(dirname "$0")/../workloads

forks_and_execs() {
	while :; do
		(/bin/true) | sh -c 'exec /bin/true'
		sleep 0.002
	done
}

# Each copy is a file that cprof has never seen. Enough stay to fill the cache, which goes by inode.
new_binaries() {
	for ((i = 0; ; i++)); do
		cp "$workloads/split" "copy$i" && "./copy$i" 0.01
		rm -f "copy$((i - 2500))"
	done
}

libraries_in_turn() {
	while :; do
		"$workloads/turns" "$workloads"/libturn{,-other}.so 2000 3000
	done
}

# A thousand lines a second, for addresses that are used again and again, as a JIT's are.
# It ends before the map has the 4 million lines that cprof refuses, after more than an hour.
growing_perf_map() {
	cp "$workloads/jit" .
	coproc unshare -m sh -c 'mount -t tmpfs none /tmp && exec ./jit'
	local pid=$! round
	read -r -u "${COPROC[0]}"
	for ((round = 0; round < 38000; round++)); do
		for ((i = 0; i < 100; i++)); do
			printf '%x 100 filler_%d_%d\n' $((0x20001000 + RANDOM % 4096 * 0x100)) $round $i
		done
		echo "20000000 100 round_$round"
		echo 'run 0x20000000 0.02' >&"${COPROC[1]}"
		read -r -u "${COPROC[0]}"
		sleep 0.08
	done >>"/proc/$pid/root/tmp/perf-$pid.map"
}

perf_maps() {
	while (growing_perf_map); do
		sleep 1
	done
}

reused_pids() {
	while sleep 0.5; do
		echo 300 >/proc/sys/kernel/ns_last_pid
	done
}

# In these three, a generation of code has its number in all of its names and in its thread's.
python_scripts() {
	local template
	template=$(<"$sources/python/generation.py")
	for ((i = 1000000; ; i++)); do
		echo "${template//0000000/$i}" >"made_$i.py"
		ln -s /usr/bin/python3 "python-$i"
		"./python-$i" -S "made_$i.py"
		rm "python-$i" "made_$i.py"
		sleep 0.05
	done
}

# With no class archive: a host may reclaim that file's pages, and BPF can't read them then.
java_generations() {
	java -Xshare:off -XX:-UsePerfData -XX:+UseSerialGC -Xmx16m -XX:ReservedCodeCacheSize=3m -Xbatch \
		-XX:-TieredCompilation -XX:CompileThreshold=500 -cp "$workloads/java" shop.Generations "$@"
}

js_generations() {
	node --expose-gc --no-compilation-cache "$sources/js/generations.js" "$@"
}

lasting_jvm() {
	java_generations 1000000 4000000 >unloaded
}

lasting_node() {
	js_generations 1000000 4000000
}

short_jvms_and_nodes() {
	for ((i = 5000000; ; i += 5)); do
		java_generations $i 5
		js_generations $i 5
		sleep 2
	done
}

contended_locks() {
	while :; do
		"$workloads/locker" mutex 1
	done
}

# Its time off the CPU is known: all of the run.
sleeper() {
	ln -s /bin/sleep sleeper
	./sleeper infinity
}

for kind in forks_and_execs new_binaries libraries_in_turn perf_maps reused_pids \
	python_scripts lasting_jvm lasting_node short_jvms_and_nodes contended_locks sleeper; do
	{ ($kind >/dev/null); echo $kind >>ended; } &
done
until [[ -e enough ]]; do
	sleep 0.5
done
kill -STOP -- -$$
