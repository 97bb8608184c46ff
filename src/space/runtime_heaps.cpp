#include "space/runtime_heaps.hpp"

#include "heap/hotspot/vm.hpp"
#include "space/script_heaps.hpp"

namespace memwalk {
namespace {

RangeSet findJavaHeap(const Program& program) {
  const std::optional<hotspot::VmStructs> structs = hotspot::VmStructs::find(program);
  return structs ? RangeSet({findReservedHeap(*structs, program.memory)}) : RangeSet();
}

// Go asks for its arenas at a fixed address so that they can be told apart.
RangeSet findGoArenas(const Arch& arch) {
  const Address start = arch.addressSpace.goArenas;
  return start ? RangeSet({Range::sized(start, 256 * kGiB)}) : RangeSet();
}

}  // namespace

RangeSet findRuntimeHeap(Runtime runtime, const Program& program) {
  if (runtime == Runtime::V8) return findV8Pages(program.target);
  if (runtime == Runtime::Php) return findPhpChunks(*program.target.image);
  if (runtime == Runtime::Ruby) return findRubyPages(*program.target.image);
  if (runtime == Runtime::Jvm) return findJavaHeap(program);
  return runtime == Runtime::Go ? findGoArenas(*program.target.arch) : RangeSet();
}

}  // namespace memwalk
