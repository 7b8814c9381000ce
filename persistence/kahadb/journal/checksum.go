package journal

import (
	"encoding/binary"
	"hash/adler32"
)

const (
	adlerModulus = 65521
	// adlerBlock is the most 8-byte words whose running sums fit into lanes of 16 bits.
	adlerBlock = 16
	evenBytes  = 0x00ff00ff00ff00ff
	evenLanes  = 0x0000ffff0000ffff
)

// checksum is adler32.Checksum, eight bytes at a time. Every byte of the journal goes through it,
// and the library's loop was the largest cost of writing big messages: see BenchmarkChecksum.
func checksum(data []byte) uint32 {
	a, b := uint64(1), uint64(0)
	for len(data) >= 8*adlerBlock {
		// The sums stay far within 64 bits for a megabyte.
		run := data[:min(len(data), 1<<20)&^(8*adlerBlock-1)]
		for data = data[len(run):]; len(run) >= 8*adlerBlock; run = run[8*adlerBlock:] {
			// Each lane of even and odd sums one of the eight places in a word. The lanes of before
			// sum what those held before each word.
			var even, odd, before uint64
			block := (*[8 * adlerBlock]byte)(run)
			for i := 0; i < len(block); i += 32 {
				w0, w1 := binary.LittleEndian.Uint64(block[i:]), binary.LittleEndian.Uint64(block[i+8:])
				w2, w3 := binary.LittleEndian.Uint64(block[i+16:]), binary.LittleEndian.Uint64(block[i+24:])
				before += even + odd
				even, odd = even+w0&evenBytes, odd+w0>>8&evenBytes
				before += even + odd
				even, odd = even+w1&evenBytes, odd+w1>>8&evenBytes
				before += even + odd
				even, odd = even+w2&evenBytes, odd+w2>>8&evenBytes
				before += even + odd
				even, odd = even+w3&evenBytes, odd+w3>>8&evenBytes
			}
			b += 8*adlerBlock*a + 8*weigh(before, 1, 1, 1, 1) + weigh(even, 8, 6, 4, 2) + weigh(odd, 7, 5, 3, 1)
			a += weigh(even+odd, 1, 1, 1, 1)
		}
		a, b = a%adlerModulus, b%adlerModulus
	}
	// The rest starts from a sum of 1 too, which a already holds.
	rest := uint64(adler32.Checksum(data))
	b += rest>>16 + uint64(len(data))*(a+adlerModulus-1)
	a += rest&0xffff + adlerModulus - 1
	return uint32(b%adlerModulus<<16 | a%adlerModulus)
}

// weigh returns the sum of four lanes, each times its weight, from the lowest lane up.
func weigh(lanes, w0, w1, w2, w3 uint64) uint64 {
	return ((lanes&evenLanes)*(w0<<32|w2) + (lanes>>16&evenLanes)*(w1<<32|w3)) >> 32
}
