#include "heap/hotspot/java_threads.hpp"

#include <set>

namespace memwalk::hotspot {
namespace {

std::set<Address> listThreads(const Vm& vm) {
  constexpr uint32_t kMostThreads = 1'000'000;
  std::set<Address> threads;
  if (const Address list = vm.follow({"ThreadsSMRSupport::_java_thread_list"})) {
    const uint32_t count = vm.u32(vm.structs().place({"ThreadsList::_length"}, list));
    const Address array = vm.follow({"ThreadsList::_threads"}, list);
    for (uint32_t i = 0; i < std::min(count, kMostThreads); ++i)
      threads.insert(vm.image().pointer(array + i * kWordBytes));
    return threads;
  }
  Address thread = vm.follow({"Threads::_thread_list"});
  while (thread && threads.size() < kMostThreads && threads.insert(thread).second)
    thread = vm.follow({"JavaThread::_next"}, thread);
  return threads;
}

// A buffer ends in room for a filler, and for the compiled code's prefetches.
uint64_t reserveOfBuffers(const Vm& vm) {
  const VmStructs& structs = vm.structs();
  const uint64_t prefetched =
      vm.u32(structs.place({"ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch",
                            "Abstract_VM_Version::_reserve_for_allocation_prefetch"}));
  // Up to Java 11, which still has this list, the filler is an array. Later it may be a plain
  // object, which needs no room of its own if it is no larger than the alignment.
  const uint64_t smallest = roundUp(vm.headerBytes(), kWordBytes);
  const uint64_t filler = structs.place({"Threads::_thread_list"}) ? vm.headerBytes() + 4
                          : smallest > vm.objectAlignment()        ? smallest
                                                                   : 0;
  return roundUp(std::max(prefetched * kWordBytes, filler), vm.objectAlignment());
}

Range unusedPartOfBuffer(const Vm& vm, Address thread, uint64_t reserve) {
  const VmStructs& structs = vm.structs();
  const Address buffer = structs.place({"Thread::_tlab"}, thread);
  const Address top = vm.follow({"ThreadLocalAllocBuffer::_top"}, buffer);
  // Sampling lowers _end. From Java 11 the true end follows it, in a field that is not described.
  Address end = structs.place({"ThreadLocalAllocBuffer::_end"}, buffer);
  if (structs.place({"ThreadLocalAllocBuffer::_desired_size"}, buffer) == end + 2 * kWordBytes)
    end += kWordBytes;
  return top ? Range{top, vm.image().pointer(end) + reserve} : Range();
}

// For biased locking, the record is aligned by hand, and keeps the address that malloc gave.
Address mallocBlockOf(const Vm& vm, Address record) {
  constexpr uint64_t kAlignment = 2 * kKiB;
  constexpr uint64_t kSearchedBytes = 256;
  for (Address at = record; record.isAligned(kAlignment) && at < record + kSearchedBytes;
       at += kWordBytes) {
    if (record - vm.image().pointer(at) - 1 < kAlignment) return vm.image().pointer(at);
  }
  return record;
}

}  // namespace

std::vector<JavaThread> findJavaThreads(const Vm& vm) {
  const uint64_t reserve = reserveOfBuffers(vm);
  std::map<Address, pid_t> byStackPointer;
  for (const Thread& thread : vm.target().threads)
    byStackPointer[thread.stackPointer()] = thread.id();

  std::vector<JavaThread> threads;
  for (const Address record : listThreads(vm)) {
    JavaThread& thread = threads.emplace_back();
    thread.mallocBlock = mallocBlockOf(vm, record);
    thread.object = vm.followHandle("JavaThread::_threadObj", record);
    thread.unused = unusedPartOfBuffer(vm, record, reserve);

    const Address base = vm.follow({"JavaThread::_stack_base", "Thread::_stack_base"}, record);
    const uint64_t size =
        vm.follow({"JavaThread::_stack_size", "Thread::_stack_size"}, record).value;
    const Range stack{base - std::min({size, base.value, kGiB}), base};
    const auto running = byStackPointer.lower_bound(stack.start);
    if (running != byStackPointer.end() && stack.contains(running->first)) {
      thread.id = running->second;
      thread.frames = {running->first.alignedDown(kWordBytes), base};
    }
    // It is set while the thread is outside Java code. The native frames below have only leftovers.
    const Address lastFrame = vm.follow({"JavaFrameAnchor::_last_Java_sp"},
                                        vm.structs().place({"JavaThread::_anchor"}, record));
    if (stack.contains(lastFrame)) thread.frames = {lastFrame, base};
  }
  return threads;
}

std::vector<Address> findAddressesInFrames(const Vm& vm, const JavaThread& thread) {
  const Range heap = vm.reserved();
  std::vector<Address> found;
  for (const Extent& extent : vm.image().extentsIn(thread.frames)) {
    for (const PointerEncoding& encoding : std::set{PointerEncoding(), vm.references()}) {
      forEachWord(extent.bytes(thread.frames), encoding.wordBytes,
                  [&](size_t /*offset*/, uint64_t word) {
                    if (heap.contains(encoding.decode(word)))
                      found.push_back(encoding.decode(word));
                  });
    }
  }
  return found;
}

}  // namespace memwalk::hotspot
