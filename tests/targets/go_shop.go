// Keeps known numbers of objects behind each kind of pointer, prints the runtime's own counts, and
// waits. The argument adds one fault, or a large heap.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
)

type Order struct {
	id      int
	payload []byte
}

type Session struct {
	name   string
	orders []*Order
}

type Job struct{ input []byte }

type Shape interface{ area() int }

type Circle struct {
	radius int
	label  *[200]byte
}

func (c *Circle) area() int { return c.radius }

// No typed pointer of a stripped program leads to these. Only the first has a layout of its own.
type Route struct {
	hits  [5]int
	next  *Route
	costs [7]int
	name  string
}

type Left struct {
	counts [9]int
	next   *Left
	value  any
}

type Right struct {
	counts [9]int
	next   *Right
	value  any
}

type Point struct{ x, y, z int }

type Record struct{ header []byte }

type Store struct {
	limits struct{ byName map[string]*Session }
}

var (
	store    = &Store{}
	jobs     = make(chan *Job, 500)
	shapes   []Shape
	handlers []func() int
	routes   *Route
	lefts    *Left
	rights   *Right
	records  []*Record
	dropped  []byte
	stats    runtime.MemStats
	input    [1]byte
	line     = make([]byte, 0, 200)
)

func filled(size int) []byte {
	bytes := make([]byte, size)
	for i := range bytes {
		bytes[i] = 1
	}
	return bytes
}

func fill(sessions int) {
	store.limits.byName = map[string]*Session{}
	for i := 0; i < sessions; i++ {
		session := &Session{name: "secret-" + strconv.Itoa(i)}
		session.orders = []*Order{{1, filled(40)}, {2, filled(40)}}
		store.limits.byName[session.name] = session
	}
	for i := 0; i < 300; i++ {
		jobs <- &Job{filled(100)}
		shapes = append(shapes, &Circle{i, new([200]byte)})
		routes = &Route{next: routes, name: "route"}
		lefts = &Left{next: lefts, value: &Point{x: i}}
		rights = &Right{next: rights}
		kept := filled(300)
		handlers = append(handlers, func() int { return len(kept) })
	}
}

func awaitAck(started chan bool, ack chan int, body []byte) {
	started <- true
	<-ack
	runtime.KeepAlive(body)
}

func say(name string, value uint64) {
	line = append(append(append(line, '"'), name...), `": `...)
	line = append(strconv.AppendUint(line, value, 10), ',')
}

func main() {
	debug.SetGCPercent(-1)
	scene := os.Args[1]
	if scene == "large" {
		fill(430_000)
	} else {
		fill(2000)
	}
	started := make(chan bool)
	for i := 0; scene == "goroutines" && i < 3000; i++ {
		go awaitAck(started, make(chan int), filled(8192))
		<-started
	}
	for i := 0; scene == "pinned" && i < 400; i++ {
		records = append(records, &Record{filled(64 << 10)[:16]})
	}
	for i := 0; scene == "garbage" && i < 30; i++ {
		dropped = filled(1 << 20)
	}
	debug.FreeOSMemory()
	for i := 0; scene == "garbage" && i < 1000; i++ {
		dropped = filled(8192)
	}
	runtime.ReadMemStats(&stats)
	line = append(line, '{')
	say("objects", stats.HeapObjects)
	say("bytes", stats.HeapAlloc)
	say("stacks", stats.StackInuse)
	say("idle", stats.HeapIdle)
	os.Stdout.Write(append(line[:len(line)-1], "}\n"...))
	os.Stdin.Read(input[:])
	runtime.KeepAlive([]any{store, jobs, shapes, handlers, records, dropped})
}
