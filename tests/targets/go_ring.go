// A variable with no name of its own points at itself, and other globals point into its middle.
package main

import (
	"fmt"
	"os"
)

type Inner struct{ data *[64]int }

type Ring struct {
	self  *Ring
	inner Inner
	more  *int
}

var a *Inner
var b *Ring
var z *Inner
var keep any
var seed = &Ring{}

func main() {
	b = seed
	b.self = b
	a = &b.inner
	z = a
	a.data = new([64]int)
	keep = []any{new(Ring), new(Inner)}
	fmt.Println("{}")
	os.Stdin.Read(make([]byte, 1))
	fmt.Println(a, b, z, keep)
}
