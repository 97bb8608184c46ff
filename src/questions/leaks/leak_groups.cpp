#include "questions/leaks/leak_groups.hpp"

#include <fmt/core.h>

#include "analysis/groupings.hpp"
#include "analysis/stack_groups.hpp"
#include "questions/leaks/runtime_blocks.hpp"

namespace memwalk {
namespace {

class LeakGrouper {
 public:
  LeakGrouper(LeakList& list, std::span<const SuppressionMatch> matches,
              const LeaksQuestion& question)
      : list_(list), matches_(matches), question_(question) {
    if (question.listed.contains(LeakKind::Reachable)) runtimeBlocks_ = findRuntimeBlocks(list);
  }

  std::vector<LeakGroup> run() {
    list_.forEach([&](size_t position, const Leak& leak, const Block& block) {
      if (matches_[position].isSuppressed() || !question_.listed.contains(leak.kind)) return;
      Draft& draft = add(leak, block);
      if (question_.withHanging && leak.kind == LeakKind::Definite)
        leaders_.emplace_back(position, &draft);
    });
    if (!leaders_.empty()) addHanging();

    std::vector<Draft*> order;
    for (auto& [key, draft] : drafts_) order.push_back(&draft);
    std::ranges::sort(order, {}, [](const Draft* draft) { return draft->rank(); });
    std::vector<LeakGroup> groups;
    groups.reserve(order.size());
    for (Draft* draft : order) groups.push_back(finish(*draft));
    return groups;
  }

 private:
  // A type, or else a size.
  using Look = std::pair<const Type*, uint64_t>;
  // With the stack, the pool, and whether the blocks are the runtime's own.
  using Key = std::tuple<LeakKind, std::optional<uint32_t>, Look, const Zone*, bool>;

  struct Draft {
    LeakKind kind;
    LeakGroup group;
    std::map<Look, Tally> hanging;
    std::set<const Type*> shapes;
    std::map<uint32_t, uint64_t> samples;  // by stack

    std::tuple<LeakKind, uint64_t, Address> rank() const {
      return {kind, ~(group.bytes + group.holds.value_or(Tally()).bytes), group.example};
    }
  };

  Look lookOf(const Block& block) const {
    return question_.byType ? Look(list_.typeOf(block), 0) : Look(nullptr, block.bytes);
  }

  Draft& add(const Leak& leak, const Block& block) {
    auto allocation = list_.allocationOf(block);
    const auto sample = isSampled_ ? std::exchange(allocation, std::nullopt) : std::nullopt;
    const auto stack = allocation ? std::optional(allocation->stack) : std::nullopt;
    const Zone* const pool = list_.poolOf(block);
    const bool isOfRuntime = leak.kind == LeakKind::Reachable &&
                             std::ranges::binary_search(runtimeBlocks_, block.number);
    Draft& draft = drafts_[{leak.kind, stack, lookOf(block), pool, isOfRuntime}];
    LeakGroup& group = draft.group;
    if (group.blocks == 0) {
      draft.kind = leak.kind;
      group = begin(leak, block, stack);
      if (pool != nullptr) group.pool = pool->name;
      if (isOfRuntime) group.isOfRuntime = true;
    }
    group.add(block.bytes);
    if (sample) noteSample(sample->stack, draft);
    if (const Type* shape = list_.shapeOf(block)) draft.shapes.insert(shape);
    if (allocation) group.requested = group.requested.value_or(0) + allocation->requested;
    if (group.offset != leak.offset) group.offset.reset();
    return draft;
  }

  LeakGroup begin(const Leak& leak, const Block& block, std::optional<uint32_t> stack) {
    LeakGroup group;
    group.kind = nameOf(leak.kind);
    group.blockBytes = block.bytes;
    group.example = block.range.start;
    if (const Type* type = lookOf(block).first) {
      group.type = type->fullName();
      group.guessed = type->guessed;
    }
    if (question_.withHanging && leak.kind == LeakKind::Definite) group.holds = Tally();
    if (leak.offset != 0) group.offset = leak.offset;
    if (question_.withContents) group.contents = sampleContents(list_.analysis(), group.example);
    if (const auto frames = stack ? list_.framesOf(*stack) : std::span<const Frame>();
        !frames.empty()) {
      if (list_.poolOf(block) == nullptr) group.callFrame = frames.front();
      group.stack.assign(frames.begin() + 1, frames.end());
    }
    return group;
  }

  // A group has the stack that most of its sampled blocks have.
  void noteSample(uint32_t stack, Draft& draft) {
    LeakGroup& group = draft.group;
    group.samples = group.samples.value_or(0) + 1;
    const std::span<const Frame> frames = list_.framesOf(stack);
    if (++draft.samples[stack] <= group.stackSamples.value_or(0) || frames.empty()) return;
    group.stackSamples = draft.samples[stack];
    group.callFrame = frames.front();
    group.stack.assign(frames.begin() + 1, frames.end());
  }

  void addHanging() {
    list_.forEach([&](size_t position, const Leak& leak, const Block& block) {
      const uint32_t head = matches_[position].head;
      if (leak.kind != LeakKind::Indirect || head == SuppressionMatch::kNone) return;
      Draft& draft = *std::ranges::lower_bound(leaders_, head, {}, &Leader::first)->second;
      draft.group.holds->add(block.bytes);
      draft.hanging[lookOf(block)].add(block.bytes);
      if (list_.analysis().stacks() != nullptr) {
        draft.group.holdsRequested =
            draft.group.holdsRequested.value_or(0) + list_.requestedOf(block);
      }
    });
  }

  static LeakGroup finish(Draft& draft) {
    for (const Type* shape : draft.shapes) draft.group.shapes.push_back(shape->fullName());
    std::vector<Group>& hanging = draft.group.hanging;
    for (const auto& [look, tally] : draft.hanging) {
      const auto [type, bytes] = look;
      hanging.push_back({tally,
                         type != nullptr ? type->fullName() : fmt::format("{} B each", bytes),
                         type != nullptr && type->guessed});
    }
    std::ranges::sort(hanging, [](const Group& a, const Group& b) {
      return std::tie(b.bytes, a.key) < std::tie(a.bytes, b.key);
    });
    return std::move(draft.group);
  }

  using Leader = std::pair<size_t, Draft*>;

  LeakList& list_;
  std::span<const SuppressionMatch> matches_;
  const LeaksQuestion& question_;
  bool isSampled_ = isSampled(list_.analysis());
  std::vector<BlockNumber> runtimeBlocks_;
  std::map<Key, Draft> drafts_;
  std::vector<Leader> leaders_;  // by position
};

}  // namespace

std::vector<LeakGroup> groupLeaks(LeakList& list, std::span<const SuppressionMatch> matches,
                                  const LeaksQuestion& question) {
  return LeakGrouper(list, matches, question).run();
}

}  // namespace memwalk
