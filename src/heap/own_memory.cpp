#include "heap/own_memory.hpp"

#include "heap/variables.hpp"

namespace memwalk {
namespace {

// Enough for a thread's descriptor, or for the spare TLS that the loader adds.
constexpr uint64_t kThreadSlack = 4 * kKiB;

// Lazy binding keeps the loader's record of a module among the module's variables.
bool isLinkMapOf(const Image& image, const Module& module, Address record) {
  const std::optional<Range> dynamic = module.segment(PT_DYNAMIC);
  return dynamic && image.pointer(record + uint64_t{2} * image.wordBytes()) == dynamic->start;
}

// Whether `at` is a pthread_t. The thread may have ended, and left its stack to be used again.
bool isThreadDescriptor(const Image& image, Address at) {
  return image.pointer(at) == at && image.pointer(at + uint64_t{2} * image.wordBytes()) == at;
}

}  // namespace

const RangeSet& OwnMemory::unexplained() const {
  if (unexplained_) return *unexplained_;
  const Target& target = program_.target;
  std::vector<Range> anonymous;
  for (const Region& region : target.regions) {
    if (region.isAnonymous() && region.writable) anonymous.push_back(region.range);
  }
  std::vector<Range> known;
  uint64_t tlsBytes = kThreadSlack;
  for (const Module& module : program_.modules) {
    for (const Range data : module.data())
      known.push_back({data.start, data.end.alignedUp(target.pageBytes)});
    tlsBytes += module.segment(PT_TLS).value_or(Range()).size();
  }
  if (const Region* stack = target.regionAt(target.initialStack)) known.push_back(stack->range);
  for (const Thread& thread : target.threads) {
    const Address pointer = thread.threadPointer();
    if (!pointer) continue;
    known.push_back({pointer - std::min(tlsBytes, pointer.value), pointer + kThreadSlack});
    // The kernel may have joined a stack to the mapping above it.
    const Region* stack = target.regionAt(thread.stackPointer());
    if (stack != nullptr && stack->range.contains(pointer))
      known.push_back({stack->range.start, pointer});
  }
  return unexplained_.emplace(RangeSet(std::move(anonymous)) - RangeSet(std::move(known)) -
                              facts_.owned());
}

bool OwnMemory::isHeldBy(const Module& module) const {
  const Image& image = *program_.target.image;
  const RangeSet variables = searchedVariables(module);
  const RangeSet& memory = unexplained();
  bool found = module.segments.empty();
  forEachPointer(image, variables, [&](Address /*at*/, Address value) {
    found = found || (memory.contains(Range::sized(value, 1)) &&
                      !isLinkMapOf(image, module, value) && !isThreadDescriptor(image, value));
  });
  return found;
}

}  // namespace memwalk
