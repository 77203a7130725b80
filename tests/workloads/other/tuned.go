// Its hot call is of a function that is too large to be inlined without a profile. It imports
// nothing, since each profile makes Go compile all packages anew.
package main

var table [256]uint64

func hot(x uint64) uint64 {
	for i := 0; i < 20; i++ {
		x = (x ^ x>>7 ^ table[x&255]) * (x>>9 | table[x>>8&255] | 3)
		x = (x ^ x>>11 ^ table[x>>16&255]) * (x>>13 | table[x>>24&255] | 5)
		x = (x ^ x>>17 ^ table[x>>32&255]) * (x>>19 | table[x>>40&255] | 7)
	}
	return x
}

func cold(x uint64) uint64 {
	for i := 0; i < 20; i++ {
		x = (x ^ x>>5 ^ table[x&255]) * (x>>9 | table[x>>8&255] | 3)
		x = (x ^ x>>3 ^ table[x>>16&255]) * (x>>13 | table[x>>24&255] | 5)
		x = (x ^ x>>2 ^ table[x>>32&255]) * (x>>19 | table[x>>40&255] | 7)
	}
	return x
}

// It is inlined anyway, so its call of hot is known only by the inlined function's first line.
func step(x uint64) uint64 {
	return hot(x)
}

//go:noinline
func serve(x uint64) uint64 {
	for i := 0; i < 100000; i++ {
		x = step(x + 1)
	}
	return x
}

func main() {
	for i := 0; i < 20; i++ {
		table[0] = serve(table[1])
	}
	table[0] = cold(table[0])
}
