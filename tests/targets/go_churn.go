// Makes garbage, and keeps none of it.
package main

import (
	"fmt"
	"os"
)

var last []byte

func main() {
	for i := 0; i < 2400; i++ {
		last = make([]byte, 1<<16)
		for page := 0; page < len(last); page += 4096 {
			last[page] = 1
		}
	}
	fmt.Println("{}")
	os.Stdin.Read(make([]byte, 1))
}
