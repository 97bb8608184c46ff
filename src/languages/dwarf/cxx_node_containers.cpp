#include "languages/dwarf/cxx_node_containers.hpp"

#include "debuginfo/dwarf/type_names.hpp"
#include "languages/dwarf/array_container.hpp"
#include "languages/dwarf/node_container.hpp"
#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {
namespace {

// These have not changed since C++11.
std::optional<Linking> linkingOf(std::string_view name, bool isOfLibcxx) {
  if (name == "forward_list") return Linking{1, {0}, std::nullopt, {0}, 1};
  if (name == "list")
    return isOfLibcxx ? Linking{3, {1, 0}, 2, {1}, 2} : Linking{3, {0, 1}, 2, {0}, 2};
  if (!name.ends_with("map") && !name.ends_with("set")) return std::nullopt;
  if (name.starts_with("unordered_"))
    return isOfLibcxx ? Linking{5, {2}, 3, {0}, 2, true} : Linking{7, {2}, 3, {0}, 1, true, 1};
  if (name != "map" && name != "set" && !name.starts_with("multi")) return std::nullopt;
  return isOfLibcxx ? Linking{3, {1, 0}, 2, {0, 1}, 4} : Linking{6, {2, 3, 4}, 5, {2, 3}, 4};
}

class Deque final : public Container {
 public:
  Deque(Elements elements, const Layout& map, bool isOfLibcxx, unsigned wordBytes)
      : elements_(std::move(elements)), map_(map), isOfLibcxx_(isOfLibcxx), word_(wordBytes) {
    const uint64_t each = elements_.bytes();
    perChunk_ = isOfLibcxx ? (each < 256 ? 4096 / each : 16) : std::max<uint64_t>(512 / each, 1);
  }

  void visit(const Object& object, Walker& walker) const override {
    const State state = stateOf(object);
    const Address map = object.pointer(0);
    if (!state.isSound(map)) return;
    const std::optional<Object> chunks =
        walker.own(object, 0, walker.labelOf(object, Label::part()), {map, state.mapBytes, map_});
    if (!chunks) return;
    const bool areObjects = !elements_.areBytes() && !elements_.arePointers();
    const Label label = areObjects ? Label::element() : Label::part();
    uint64_t skipped = state.first;
    uint64_t left = state.size;
    for (Address entry = state.chunks.start; entry < state.chunks.end; entry += word_) {
      const uint64_t first = std::min(skipped, perChunk_);
      const uint64_t count = std::min(left, perChunk_ - first);
      skipped -= first;
      left -= count;
      std::optional<Object> chunk =
          walker.own(*chunks, entry - map, label,
                     {chunks->pointer(entry - map), perChunk_ * elements_.bytes(),
                      elements_.layout(), areObjects ? count : 1});
      if (!chunk) continue;
      chunk->site = elements_.siteIn(object);
      walker.visitBlock(chunk->at(first * elements_.bytes()), elements_.layout(), count);
    }
  }

  void check(const Object& object, ShapeCheck& check) const override {
    const State state = stateOf(object);
    if (!object.pointer(0) && state.mapBytes == 0) return;
    if (!state.isSound(object.pointer(0))) return check.addMismatch();
    check.addBlock(object.pointer(0), state.mapBytes, state.mapBytes);
  }

  Summary summarise(const Object& object) const override { return {stateOf(object).size}; }

 private:
  struct State {
    uint64_t mapBytes;
    Range chunks;  // the entries of the map that are in use
    uint64_t first;
    uint64_t size;

    bool isSound(Address map) const {
      return isSoundSize(mapBytes, 1) && chunks.start <= chunks.end &&
             Range::sized(map, mapBytes).contains(chunks);
    }
  };

  State stateOf(const Object& object) const {
    const auto pointer = [&](unsigned position) { return object.pointer(position * word_); };
    if (isOfLibcxx_) {
      return {
          pointer(3) - pointer(0), {pointer(1), pointer(2)}, pointer(4).value, pointer(5).value};
    }
    // Its two iterators have the element, the chunk's two ends, and the chunk's entry in the map.
    const uint64_t first = (pointer(2) - pointer(3)) / elements_.bytes();
    const uint64_t last = (pointer(6) - pointer(7)) / elements_.bytes();
    return {pointer(1).value * word_,
            {pointer(5), pointer(9) + word_},
            first,
            (pointer(9) - pointer(5)) / word_ * perChunk_ + last - first};
  }

  Elements elements_;
  const Layout& map_;
  bool isOfLibcxx_;
  uint64_t word_;
  uint64_t perChunk_;
};

const Layout& tableLayout(std::string name, Layouts& layouts) {
  return layouts.compose(
      {.kind = Type::Kind::HashBuckets, .name = std::move(name), .isDeclared = true}, {},
      layouts.wordBytes());
}

}  // namespace

std::unique_ptr<Container> makeCxxNodeContainer(const DataType& type, bool isOfLibcxx,
                                                Layouts& layouts) {
  const std::string_view name = templateNameOf(type);
  const unsigned word = layouts.wordBytes();
  const bool isMap = name.ends_with("map");
  const std::optional<Linking> linking = linkingOf(name, isOfLibcxx);
  if (name != "deque" && (!linking || type.bytes != uint64_t{linking->words} * word))
    return nullptr;
  const DataType& value = type.argument(isMap ? 1 : 0);
  if (value.bytes == 0) return nullptr;
  const std::string shown = displayName(type);
  if (!linking) {
    if (type.bytes != uint64_t{isOfLibcxx ? 6U : 10U} * word) return nullptr;
    return std::make_unique<Deque>(Elements(layouts, {.kind = Type::Kind::ArrayData,
                                                      .name = shown + " storage",
                                                      .value = &value,
                                                      .bytes = value.bytes}),
                                   tableLayout(shown + " map", layouts), isOfLibcxx, word);
  }

  Elements::Parts node{Type::Kind::LinkedNode, shown + " node", &value};
  const DataType& first = type.argument(0);
  if (first.bytes == 0) return nullptr;
  const uint64_t alignment = std::max(first.alignment, value.alignment);
  // libc++'s tree node ends with a colour of one byte, and its value may lie in the padding.
  const bool isPacked = isOfLibcxx && linking->headerWords == 4;
  node.valueOffset = roundUp(isPacked ? 3 * word + 1 : linking->headerWords * word, alignment);
  if (isMap) {
    node.key = &first;
    node.keyOffset = node.valueOffset;
    node.valueOffset = roundUp(node.keyOffset + first.bytes, value.alignment);
  }
  node.bytes = roundUp(node.valueOffset + value.bytes, std::max<uint64_t>(alignment, word));
  return makeNodeContainer(
      *linking, Elements(layouts, std::move(node)),
      linking->hasBuckets ? &tableLayout(shown + " buckets", layouts) : nullptr, word);
}

}  // namespace memwalk::dwarf
