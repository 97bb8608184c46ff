#include "analysis/crash/suspects.hpp"

#include <fmt/core.h>

#include <set>

#include "analysis/stack_groups.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/symbolizer.hpp"
#include "graph/heap_graph.hpp"
#include "heap/variables.hpp"
#include "recording/recorded_stacks.hpp"

namespace memwalk {
namespace {

std::optional<std::string> holderOfBlock(const Analysis& analysis, const Block& block) {
  if (analysis.whyNoGraph() != nullptr) return std::nullopt;
  const HeapGraph& graph = analysis.graph();
  return graph.pathOf(graph.holderOf(static_cast<Node>(block.number))).text();
}

std::optional<std::vector<Frame>> callersIfKnown(const AllocationStacks& stacks, uint32_t stack) {
  std::vector<Frame> callers = callersOf(stacks, stack);
  return callers.empty() ? std::nullopt : std::optional(std::move(callers));
}

// Finds the globals, and the words in live blocks, that point at one freed block.
class DanglingSearch {
 public:
  DanglingSearch(const Analysis& analysis, Range block)
      : analysis_(analysis),
        block_(Range::sized(block.start, std::max<uint64_t>(block.size(), 1))),
        held_(analysis.heap().heldBlocks.begin(), analysis.heap().heldBlocks.end()) {}

  void addTo(SuspectReport& suspect) && {
    constexpr size_t kMostExamined = 4096;
    constexpr size_t kMostListed = 16;
    const Image& image = *analysis_.target().image;
    forEachPointer(image, image.written(), [&](Address place, Address value) {
      if (block_.contains(value) && found_.size() < kMostExamined) examine(place, value);
    });
    std::ranges::stable_sort(found_, std::greater(), [](const DanglingPointer& pointer) {
      return std::pair(pointer.declared, !pointer.holder);
    });
    found_.resize(std::min(found_.size(), kMostListed));
    suspect.dangling = std::move(found_);
    if (types_.size() == 1) suspect.type = *types_.begin();
  }

 private:
  // A word with no declaration may be any leftover, so it counts only if it points at the start.
  void examine(Address place, Address value) {
    const std::optional<Block> source = analysis_.heap().index.find(place);
    const Root* const data = source ? nullptr : dataAt(place);
    if (source ? !isLive(*source) : data == nullptr) return;
    const std::optional<DeclaredPointer> declared = declarationAt(place, source);
    if (!declared && value != block_.start) return;
    if (declared && value == block_.start && !declared->pointeeType.empty())
      types_.insert(declared->pointeeType);
    found_.push_back(
        {place,
         declared ? declared->name
         : source ? nameInBlock(place, *source)
                  : nameInModule(place, *data->module),
         source ? holderOfBlock(analysis_, *source).value_or("") : std::optional<std::string>(),
         declared.has_value()});
  }

  bool isLive(const Block& block) const {
    return !held_.contains(block.range.start) &&
           analysis_.reachability().kindOf(block.number) > LeakKind::Indirect;
  }

  // The C library's own variables are meant to point at free blocks.
  const Root* dataAt(Address place) const {
    for (const Root& root : analysis_.roots().list) {
      if (root.kind == Root::Kind::Data && root.module != nullptr &&
          root.memory.contains(Range::sized(place, 1)) && !root.module->regions.front()->isOfLibc())
        return &root;
    }
    return nullptr;
  }

  std::optional<DeclaredPointer> declarationAt(Address place,
                                               const std::optional<Block>& source) const {
    analysis_.types();  // the models learn their declarations then
    for (const auto& model : analysis_.models()) {
      if (auto declared = model->pointerAt(place, source ? &*source : nullptr)) return declared;
    }
    return std::nullopt;
  }

  std::string nameInBlock(Address place, const Block& block) const {
    const Type& type = analysis_.types().of(block.number);
    return fmt::format("byte {} of {}", place - block.range.start,
                       type.isNameless() || type.guessed ? "a block" : type.baseName());
  }

  std::string nameInModule(Address place, const Module& module) const {
    const std::optional<Variable> variable = analysis_.symbolizer().variableAt(module, place);
    if (!variable) return fmt::format("{}+{}", module.name(), hex(place.value - module.bias));
    const uint64_t offset = place - variable->range.start;
    return tidied(variable->name) + (offset == 0 ? "" : fmt::format("+{}", offset));
  }

  const Analysis& analysis_;
  Range block_;
  std::set<Address> held_;
  std::vector<DanglingPointer> found_;
  std::set<std::string> types_;
};

}  // namespace

SuspectReport describeUsedBlock(const Analysis& analysis, const Block& block) {
  const Type& type = analysis.types().of(block.number);
  SuspectReport suspect{.address = block.range.start,
                        .bytes = block.range.size(),
                        .guessed = type.guessed,
                        .holder = holderOfBlock(analysis, block)};
  if (type.kind != Type::Kind::Unknown) suspect.type = type.baseName();
  const AllocationStacks* const stacks = analysis.stacks();
  if (const auto allocation =
          stacks != nullptr ? stacks->allocationAt(block.range.start) : std::nullopt) {
    suspect.requested = allocation->requested;
    suspect.allocatedAt = callersIfKnown(*stacks, allocation->stack);
  }
  return suspect;
}

SuspectReport describeFreedBlock(const Analysis& analysis, Range block) {
  SuspectReport suspect{.address = block.start, .isFreed = true};
  if (!block.empty()) suspect.bytes = block.size();
  DanglingSearch(analysis, block).addTo(suspect);
  const RecordedStacks* const stacks = analysis.recorded();
  if (const auto record =
          stacks != nullptr ? stacks->recording().freedBlockAt(block.start) : std::nullopt) {
    suspect.allocatedAt = callersIfKnown(*stacks, record->stack);
    if (record->site != 0) suspect.freedAt = stacks->framesAt(record->site);
  }
  return suspect;
}

const FreeBlock* freeBlockAt(const Analysis& analysis, Address address) {
  const Range byte = Range::sized(address, 1);
  const bool isInZone = std::ranges::any_of(
      analysis.heap().zones, [&](const Zone& zone) { return zone.memory.contains(byte); });
  if (!isInZone) return nullptr;
  const std::vector<FreeBlock>& blocks = analysis.heapWithFreeBlocks().freeBlocks;
  const auto found = std::ranges::find_if(
      blocks, [&](const FreeBlock& block) { return block.range.contains(address); });
  return found != blocks.end() ? &*found : nullptr;
}

}  // namespace memwalk
