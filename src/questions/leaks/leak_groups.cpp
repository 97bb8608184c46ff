#include "questions/leaks/leak_groups.hpp"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <fmt/core.h>

#include <map>

#include "analysis/groupings.hpp"
#include "analysis/stack_groups.hpp"
#include "questions/leaks/runtime_blocks.hpp"

namespace memwalk {
namespace {

class LeakGrouper {
 public:
  LeakGrouper(const LeakList& list, std::span<const SuppressionMatch> matches,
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

    std::vector<const Drafts::value_type*> order;
    for (const Drafts::value_type& entry : drafts_) order.push_back(&entry);
    std::ranges::sort(order, {}, [](const Drafts::value_type* entry) {
      const auto& [key, draft] = *entry;
      return std::tuple(key.kind, ~(draft.tally.bytes + draft.holds.bytes), draft.example);
    });
    std::vector<LeakGroup> groups;
    groups.reserve(order.size());
    for (const Drafts::value_type* entry : order) {
      groups.push_back(finish(entry->first, entry->second));
      drafts_.erase(Key(entry->first));
    }
    return groups;
  }

 private:
  // A type, or else a size.
  using Look = std::pair<const Type*, uint64_t>;

  struct Key {
    Look look;
    const Zone* pool = nullptr;
    std::optional<uint32_t> stack;
    LeakKind kind = LeakKind::Definite;
    bool isOfRuntime = false;

    auto operator<=>(const Key&) const = default;
  };

  // There may be a group for each of many stacks, so a draft is much smaller than a LeakGroup.
  struct Draft {
    Tally tally;
    Address example;
    uint64_t exampleBytes = 0;
    uint64_t requested = 0;
    uint16_t offset = 0;  // unless its blocks differ
    Tally holds;
    std::optional<uint64_t> holdsRequested;
    absl::btree_map<Look, Tally> hanging;
    absl::btree_set<const Type*> shapes;
    absl::btree_map<uint32_t, uint64_t> samples;  // by stack
  };
  using Drafts = std::map<Key, Draft>;
  using Leader = std::pair<size_t, Draft*>;

  Look lookOf(const Block& block) const {
    return question_.byType ? Look(list_.typeOf(block), 0) : Look(nullptr, block.bytes);
  }

  Draft& add(const Leak& leak, const Block& block) {
    const auto allocation = list_.allocationOf(block);
    const Key key{
        .look = lookOf(block),
        .pool = list_.poolOf(block),
        .stack = allocation && !isSampled_ ? std::optional(allocation->stack) : std::nullopt,
        .kind = leak.kind,
        .isOfRuntime = leak.kind == LeakKind::Reachable &&
                       std::ranges::binary_search(runtimeBlocks_, block.number)};
    if (latest_ == drafts_.end() || latest_->first != key) latest_ = drafts_.try_emplace(key).first;
    Draft& draft = latest_->second;
    if (draft.tally.blocks == 0) {
      draft.example = block.range.start;
      draft.exampleBytes = block.bytes;
      draft.offset = leak.offset;
    }
    draft.tally.add(block.bytes);
    if (allocation) draft.requested += allocation->requested;
    if (allocation && isSampled_) ++draft.samples[allocation->stack];
    if (const Type* shape = list_.shapeOf(block)) draft.shapes.insert(shape);
    if (draft.offset != leak.offset) draft.offset = 0;
    return draft;
  }

  void addHanging() {
    const Leader* leader = &leaders_.front();
    list_.forEach([&](size_t position, const Leak& leak, const Block& block) {
      const uint32_t head = matches_[position].head;
      if (leak.kind != LeakKind::Indirect || head == SuppressionMatch::kNone) return;
      if (leader->first != head)
        leader = &*std::ranges::lower_bound(leaders_, head, {}, &Leader::first);
      Draft& draft = *leader->second;
      draft.holds.add(block.bytes);
      draft.hanging[lookOf(block)].add(block.bytes);
      if (list_.analysis().stacks() != nullptr)
        draft.holdsRequested = draft.holdsRequested.value_or(0) + list_.requestedOf(block);
    });
  }

  LeakGroup finish(const Key& key, const Draft& draft) {
    LeakGroup group{draft.tally, std::string(nameOf(key.kind)), draft.exampleBytes, draft.example};
    if (const Type* type = key.look.first) {
      group.type = type->fullName();
      group.guessed = type->guessed;
    }
    if (key.pool != nullptr) group.pool = key.pool->name;
    if (key.isOfRuntime) group.isOfRuntime = true;
    if (draft.offset != 0) group.offset = draft.offset;
    if (question_.withContents) group.contents = sampleContents(list_.analysis(), group.example);
    for (const Type* shape : draft.shapes) group.shapes.push_back(shape->fullName());
    if (question_.withHanging && key.kind == LeakKind::Definite) describeHanging(draft, group);
    if (key.stack) {
      group.requested = draft.requested;
      setStack(*key.stack, group);
    }
    if (!draft.samples.empty()) describeSamples(draft, group);
    return group;
  }

  static void describeHanging(const Draft& draft, LeakGroup& group) {
    group.holds = draft.holds;
    group.holdsRequested = draft.holdsRequested;
    for (const auto& [look, tally] : draft.hanging) {
      const auto [type, bytes] = look;
      group.hanging.push_back({tally,
                               type != nullptr ? type->fullName() : fmt::format("{} B each", bytes),
                               type != nullptr && type->guessed});
    }
    std::ranges::sort(group.hanging, [](const Group& a, const Group& b) {
      return std::tie(b.bytes, a.key) < std::tie(a.bytes, b.key);
    });
  }

  // A group has the stack that most of its sampled blocks have.
  void describeSamples(const Draft& draft, LeakGroup& group) {
    const auto commonest = std::max_element(
        draft.samples.begin(), draft.samples.end(),
        [](const auto& one, const auto& other) { return one.second < other.second; });
    for (const auto& [stack, count] : draft.samples)
      group.samples = group.samples.value_or(0) + count;
    group.stackSamples = commonest->second;
    setStack(commonest->first, group);
  }

  void setStack(uint32_t stack, LeakGroup& group) {
    const std::vector<Frame> frames = list_.framesOf(stack);
    if (frames.empty()) return;
    if (!group.pool) group.callFrame.emplace(frames.front(), frames_);
    group.stack = frames_.makeStack(std::span(frames).subspan(1));
  }

  const LeakList& list_;
  std::span<const SuppressionMatch> matches_;
  const LeaksQuestion& question_;
  bool isSampled_ = isSampled(list_.analysis());
  std::vector<BlockNumber> runtimeBlocks_;
  Drafts drafts_;
  Drafts::iterator latest_ = drafts_.end();
  std::vector<Leader> leaders_;  // by position
  FramePool frames_;
};

}  // namespace

std::vector<LeakGroup> groupLeaks(const LeakList& list, std::span<const SuppressionMatch> matches,
                                  const LeaksQuestion& question) {
  return LeakGrouper(list, matches, question).run();
}

}  // namespace memwalk
