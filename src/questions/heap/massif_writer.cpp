#include "questions/heap/massif_writer.hpp"

#include <fmt/core.h>

#include <map>
#include <ostream>

#include "base/saturating.hpp"
#include "base/text.hpp"

namespace memwalk {
namespace {

constexpr std::string_view kMassifOpening = "desc: memwalk\n";

// ms_print takes # for the start of a comment.
std::string massifText(std::string_view text) {
  std::string safe = printable(text);
  std::ranges::replace(safe, '#', '_');
  return safe;
}

std::string massifLabel(const Frame& frame) {
  const std::string place =
      frame.file     ? fmt::format(" ({}:{})", baseName(*frame.file), frame.line.value_or(0))
      : frame.module ? fmt::format(" (in {})", frame.modulePath.value_or(*frame.module))
                     : "";
  return massifText(fmt::format("0x{:X}: {}{}", frame.address.value, nameOfFrame(frame), place));
}

// The allocating calls are at the top, and their callers below.
class CallerTree {
 public:
  void add(std::span<const Frame> stack, uint64_t bytes) {
    if (bytes == 0) return;
    size_t node = 0;
    nodes_[node].bytes += bytes;
    for (const Frame& frame : stack) {
      node = nodes_[node].callers.try_emplace(massifLabel(frame), nodes_.size()).first->second;
      if (node == nodes_.size()) nodes_.emplace_back();
      nodes_[node].bytes += bytes;
    }
  }

  uint64_t bytes() const { return nodes_.front().bytes; }

  // A saved report may have a stack of any depth, so this does not recurse.
  void write(std::ostream& out) const {
    struct Pending {
      std::string_view label;
      const Node* node;
      size_t depth;
    };
    std::vector<Pending> pending = {
        {"(heap allocation functions) malloc/new/new[], --alloc-fns, etc.", nodes_.data(), 0}};
    while (!pending.empty()) {
      const Pending next = pending.back();
      pending.pop_back();
      out << fmt::format("{:{}}n{}: {} {}\n", "", next.depth, next.node->callers.size(),
                         next.node->bytes, next.label);
      const auto first = static_cast<ptrdiff_t>(pending.size());
      for (const auto& [label, caller] : next.node->callers)
        pending.push_back({label, &nodes_[caller], next.depth + 1});
      std::ranges::stable_sort(pending.begin() + first, pending.end(), {},
                               [](const Pending& each) { return each.node->bytes; });
    }
  }

 private:
  struct Node {
    uint64_t bytes = 0;
    std::map<std::string, size_t> callers;
  };

  std::vector<Node> nodes_{1};
};

void writeSnapshot(size_t number, const HeapMoment& moment, const CallerTree& tree, bool isPeak,
                   std::ostream& out) {
  constexpr uint64_t kNanosecondsInMillisecond = 1'000'000;
  const bool hasTree = tree.bytes() != 0;
  out << fmt::format(
      "#-----------\nsnapshot={}\n#-----------\ntime={}\nmem_heap_B={}\nmem_heap_extra_B=0\n"
      "mem_stacks_B=0\nheap_tree={}\n",
      number, moment.nanoseconds / kNanosecondsInMillisecond, hasTree ? tree.bytes() : moment.heap,
      !hasTree ? "empty"
      : isPeak ? "peak"
               : "detailed");
  if (hasTree) tree.write(out);
}

using GroupsByKey = std::map<std::string_view, const Group*>;

CallerTree treeAt(const HeapMoment& moment, const GroupsByKey& groups) {
  CallerTree tree;
  if (!moment.stacks) return tree;
  for (const StackShare& share : *moment.stacks) {
    const auto known = groups.find(share.key);
    const bool hasStack = known != groups.end() && known->second->stack;
    tree.add(hasStack ? known->second->stack->frames() : std::vector{frameNamed(share.key, false)},
             share.bytes);
  }
  tree.add(std::vector{frameNamed("(smaller stacks)", false)}, minus(moment.heap, tree.bytes()));
  return tree;
}

}  // namespace

bool isOurMassif(std::string_view text) { return text.starts_with(kMassifOpening); }

void writeMassif(const HeapReport& report, const Profile& profile, std::ostream& out) {
  out << fmt::format("{}cmd: {}\ntime_unit: ms\n", kMassifOpening,
                     massifText(report.target.program));
  if (!report.timeline) {
    CallerTree tree;
    for (const WeightedStack& stack : profile.stacks)
      tree.add(stack.stack.frames(), stack.inUse.bytes);
    return writeSnapshot(0, {}, tree, true, out);
  }
  GroupsByKey groups;
  for (const Group& group : report.groups) groups[group.key] = &group;
  const auto peak = std::ranges::max_element(*report.timeline, {}, [](const HeapMoment& moment) {
    return moment.stacks ? moment.heap : 0;
  });
  for (size_t number = 0; const HeapMoment& moment : *report.timeline)
    writeSnapshot(number++, moment, treeAt(moment, groups), &moment == &*peak, out);
}

}  // namespace memwalk
