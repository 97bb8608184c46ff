// Keeps 2,000 buffers in a doubly linked list, and nowhere else.
package main

import (
	"container/list"
	"fmt"
	"os"
)

var recent = list.New()

func main() {
	for i := 0; i < 2000; i++ {
		recent.PushBack(new([4096]byte))
	}
	fmt.Println("{}")
	os.Stdin.Read(make([]byte, 1))
	fmt.Println(recent.Len())
}
