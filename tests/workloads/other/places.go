// places PLACE SECONDS: burns CPU in a place of Go's runtime that is hard to unwind from.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink interface{}
var places = map[string]func(){"leaf": inLeaf, "clock": inClock, "garbage": inGarbage}

// It has no frame, so that a walk by frame pointers would skip its caller.
//
//go:noinline
func leaf(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum += i
	}
	return sum
}

//go:noinline
func inLeaf() { sink = leaf(5000000) }

//go:noinline
func inClock() {
	for i := 0; i < 50000; i++ {
		time.Now()
	}
}

//go:noinline
func grow(depth int) []*int {
	if depth == 0 {
		runtime.Gosched()
		return nil
	}
	return append(grow(depth-1), new(int))
}

// New goroutines whose stacks grow, and work for the collector and the scheduler.
//
//go:noinline
func inGarbage() {
	results := make(chan []*int)
	for i := 0; i < 100; i++ {
		go func() { results <- grow(300) }()
	}
	for i := 0; i < 100; i++ {
		sink = <-results
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	seconds, err := strconv.ParseFloat(os.Args[2], 64)
	if err != nil {
		panic(err)
	}
	for cpuSeconds() < seconds {
		places[os.Args[1]]()
	}
}
