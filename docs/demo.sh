#!/bin/bash
# Usage: demo.sh BUILD
# Profiles the distribution's own redis-server under load, as `sudo make demo` does.
set -euo pipefail

build=$1
scratch=$(mktemp -d)
socket=$scratch/redis.sock

clean_up() {
	# shellcheck disable=SC2046 # one word for each pid
	kill $(jobs -p) 2>/dev/null || true
	wait
	rm -rf "$scratch"
}
trap clean_up EXIT

show() {
	printf '\n$ %s\n' "$*" >&2
	"$@"
}

redis-server --port 0 --unixsocket "$socket" --dir "$scratch" --save '' --loglevel warning \
	--logfile "$scratch/log" &
server=$!
until [[ -S $socket ]]; do
	kill -0 $server 2>/dev/null || { cat "$scratch/log" >&2; exit 1; }
	sleep 0.05
done
redis-benchmark -s "$socket" -l -n 20000 -P 8 -r 100000 -t set,get,zadd,lpush,lrange_100 >/dev/null &

show "$build/cprof" --pid $server -F 499 -d 5 -o "$build/demo.pb.gz"
show "$build/cprof" report "$build/demo.pb.gz" -f top | sed -n 1,20p
show "$build/cprof" report "$build/demo.pb.gz" -o "$build/demo.html"
printf '\nThe flame graph is in %s\n' "$(realpath "$build/demo.html")"
