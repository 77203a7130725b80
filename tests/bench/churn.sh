#!/bin/bash
# churn.sh WORKLOADS: all that could make a profiler grow, without end, in the current folder.
# It must run in a PID namespace of its own.
workloads=$1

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
growing_perf_map() {
	cp "$workloads/jit" .
	coproc unshare -m sh -c 'mount -t tmpfs none /tmp && exec ./jit'
	local pid=$! round
	read -r -u "${COPROC[0]}"
	for ((round = 0; ; round++)); do
		for ((i = 0; i < 100; i++)); do
			printf '%x 100 filler_%d_%d\n' $((0x20001000 + RANDOM % 4096 * 0x100)) $round $i
		done
		echo "20000000 100 round_$round"
		echo 'run 0x20000000 0.02' >&"${COPROC[1]}"
		read -r -u "${COPROC[0]}"
		sleep 0.08
	done >>"/proc/$pid/root/tmp/perf-$pid.map"
}

reused_pids() {
	while sleep 0.5; do
		echo 300 >/proc/sys/kernel/ns_last_pid
	done
}

for kind in forks_and_execs new_binaries libraries_in_turn growing_perf_map reused_pids; do
	$kind >/dev/null &
done
wait
