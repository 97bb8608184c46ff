#include "questions/overview/runtime_tools.hpp"

#include "base/text.hpp"
#include "heap/runtime.hpp"

namespace memwalk {
namespace {

std::vector<std::string> describeTools(std::string_view heap) {
  if (heap == heapNameOf(Runtime::V8)) {
    return {
        "Start it with `node --heapsnapshot-signal=SIGUSR2`, and then run `kill -USR2 PID`. "
        "Without that flag the signal ends it. Open the .heapsnapshot file in Chrome's DevTools.",
        "Or call `require('v8').writeHeapSnapshot()` in the program. Either way it stops "
        "meanwhile, and needs about twice its heap."};
  }
  if (heap == heapNameOf(Runtime::Php)) {
    return {
        "Log `memory_get_usage()` between requests or jobs to see where it grows. If it is far "
        "below `memory_get_usage(true)`, call `gc_mem_caches()`.",
        "For the functions that allocate, install Xdebug and run `php -d xdebug.mode=profile "
        "SCRIPT`. Open /tmp/cachegrind.out.PID in KCachegrind."};
  }
  if (heap == heapNameOf(Runtime::Ruby)) {
    return {
        "In the program, call `require 'objspace'; File.open('heap.json', 'w') { |f| "
        "ObjectSpace.dump_all(output: f) }`. It lists each object with its size and references."};
  }
  if (heap == heapNameOf(Runtime::Jvm))
    return {"Run `jcmd PID GC.class_histogram`, or `jcmd PID GC.heap_dump FILE`."};
  if (heap == heapNameOf(Runtime::Go))
    return {"If it serves net/http/pprof, run `go tool pprof http://HOST:PORT/debug/pprof/heap`."};
  return {};
}

}  // namespace

std::vector<std::string> toolsForHeap(std::string_view heap, pid_t pid) {
  std::vector<std::string> tools = describeTools(heap);
  // The other tools need a new process, which will have another pid.
  if (heap == heapNameOf(Runtime::Jvm) && pid != 0)
    tools.front() = replacedAll(tools.front(), {{"PID", std::to_string(pid)}});
  return tools;
}

}  // namespace memwalk
