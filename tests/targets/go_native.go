// Go objects that own malloc blocks, and ten malloc blocks that nothing points at.
package main

// #include <stdlib.h>
// #include <string.h>
// static void* filled(size_t size) { return memset(malloc(size), 1, size); }
// static void lose(void) { void* volatile block = filled(7000); block = 0; }
import "C"

import (
	"fmt"
	"unsafe"
)

type Image struct{ pixels unsafe.Pointer }

var images []*Image
var handles []uintptr

func main() {
	for i := 0; i < 10; i++ {
		C.lose()
	}
	for i := 0; i < 200; i++ {
		images = append(images, &Image{C.filled(50000)})
		handles = append(handles, uintptr(C.filled(100)))
	}
	fmt.Println("{}")
	fmt.Scanln()
	fmt.Println(len(images), len(handles))
}
