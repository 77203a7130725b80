// A place for places.go: from Go to C, and back to Go.
package main

// void goCallback(void);
// __attribute__((noinline)) static void c_function(void) { goCallback(); __asm__ volatile(""); }
import "C"

//export goCallback
func goCallback() { inLeaf() }

//go:noinline
func inCgo() { C.c_function() }

func init() { places["cgo"] = inCgo }
