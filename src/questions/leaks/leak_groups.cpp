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
      return std::tuple(key.kind, ~draft.bytesWithHeld(), draft.example);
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
  using TypeOrSize = std::pair<const Type*, uint64_t>;

  struct Key {
    TypeOrSize what;
    const Zone* pool = nullptr;
    std::optional<uint32_t> stack;
    LeakKind kind = LeakKind::Definite;
    bool isOfRuntime = false;

    auto operator<=>(const Key&) const = default;
  };

  struct Details {
    Tally holds;
    std::optional<uint64_t> holdsRequested;
    absl::btree_map<TypeOrSize, Tally> hanging;
    absl::btree_set<const Type*> shapes;
    absl::btree_map<uint32_t, uint64_t> samples;  // by stack
  };

  // There may be a group for each of many stacks, so a draft is much smaller than a LeakGroup.
  struct Draft {
    Tally tally;
    Address example;
    uint64_t exampleBytes = 0;
    uint64_t requested = 0;
    uint16_t offset = 0;  // unless its blocks differ
    std::unique_ptr<Details> someDetails;

    Details& details() {
      return *(someDetails ? someDetails : someDetails = std::make_unique<Details>());
    }
    uint64_t bytesWithHeld() const {
      return tally.bytes + (someDetails ? someDetails->holds.bytes : 0);
    }
  };
  using Drafts = std::map<Key, Draft>;
  using Leader = std::pair<size_t, Draft*>;

  TypeOrSize typeOrSizeOf(const Block& block) const {
    return question_.byType ? TypeOrSize(list_.typeOf(block), 0) : TypeOrSize(nullptr, block.bytes);
  }

  Draft& add(const Leak& leak, const Block& block) {
    const auto allocation = list_.allocationOf(block);
    const Key key{
        .what = typeOrSizeOf(block),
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
    if (allocation && isSampled_) ++draft.details().samples[allocation->stack];
    if (const Type* shape = list_.shapeOf(block)) draft.details().shapes.insert(shape);
    if (draft.offset != leak.offset) draft.offset = 0;
    return draft;
  }

  void addHanging() {
    const bool hasStacks = list_.analysis().stacks() != nullptr;
    const Leader* leader = &leaders_.front();
    list_.forEach([&](size_t position, const Leak& leak, const Block& block) {
      const uint32_t head = matches_[position].head;
      if (leak.kind != LeakKind::Indirect || head == SuppressionMatch::kNone) return;
      if (leader->first != head)
        leader = &*std::ranges::lower_bound(leaders_, head, {}, &Leader::first);
      Details& details = leader->second->details();
      details.holds.add(block.bytes);
      details.hanging[typeOrSizeOf(block)].add(block.bytes);
      if (hasStacks)
        details.holdsRequested = details.holdsRequested.value_or(0) + list_.requestedOf(block);
    });
  }

  LeakGroup finish(const Key& key, const Draft& draft) {
    const Details none;
    const Details& details = draft.someDetails ? *draft.someDetails : none;
    LeakGroup group{draft.tally, std::string(nameOf(key.kind)), draft.exampleBytes, draft.example};
    if (const Type* type = key.what.first) {
      group.type = type->fullName();
      group.guessed = type->guessed;
    }
    if (key.pool != nullptr) group.pool = key.pool->name;
    if (key.isOfRuntime) group.isOfRuntime = true;
    if (draft.offset != 0) group.offset = draft.offset;
    if (question_.withContents) group.contents = sampleContents(list_.analysis(), group.example);
    for (const Type* shape : details.shapes) group.shapes.push_back(shape->fullName());
    if (question_.withHanging && key.kind == LeakKind::Definite) describeHanging(details, group);
    if (key.stack) {
      group.requested = draft.requested;
      setStack(*key.stack, group);
    }
    if (!details.samples.empty()) describeSamples(details, group);
    return group;
  }

  static void describeHanging(const Details& details, LeakGroup& group) {
    group.holds = details.holds;
    group.holdsRequested = details.holdsRequested;
    for (const auto& [what, tally] : details.hanging) {
      const auto [type, bytes] = what;
      group.hanging.push_back({tally,
                               type != nullptr ? type->fullName() : fmt::format("{} B each", bytes),
                               type != nullptr && type->guessed});
    }
    std::ranges::sort(group.hanging, [](const Group& a, const Group& b) {
      return std::tie(b.bytes, a.key) < std::tie(a.bytes, b.key);
    });
  }

  // A group has the stack that most of its sampled blocks have.
  void describeSamples(const Details& details, LeakGroup& group) {
    const auto commonest = std::max_element(
        details.samples.begin(), details.samples.end(),
        [](const auto& one, const auto& other) { return one.second < other.second; });
    for (const auto& [stack, count] : details.samples)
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
