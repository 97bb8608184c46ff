#include "languages/go/slice_use.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace memwalk::go {
namespace {

std::string describePlace(const Slot& slot, std::string_view variable) {
  if (!slot.field.empty()) return fmt::format("{}.{}", slot.owner, slot.field);
  if (const size_t key = slot.owner.find('['); key != std::string_view::npos)
    return fmt::format("a map{}", slot.owner.substr(key));
  if (!variable.empty()) return std::string(variable);
  return slot.target != nullptr ? fmt::format("a [][]{}", slot.target->name) : "a []string";
}

}  // namespace

void SliceUse::add(const Block& array, uint64_t bytes, const Slot& slot,
                   std::string_view variable) {
  if (array.bytes < kSmallestArray) return;
  Array& known = arrays_[array.number];
  known = {array.bytes, known.usedBytes + std::min(bytes, array.bytes), &slot, variable};
}

std::vector<ModelFinding> SliceUse::findings() const {
  constexpr uint64_t kSmallShare = 8;
  struct Sum {
    Tally arrays;
    uint64_t usedBytes = 0;
  };
  std::map<std::pair<std::string, bool>, Sum> byPlace;
  for (const auto& [block, array] : arrays_) {
    if (array.slot == nullptr || array.usedBytes > array.bytes / kSmallShare) continue;
    const bool isString = array.slot->kind == Kind::String;
    Sum& sum = byPlace[{describePlace(*array.slot, array.variable), isString}];
    sum.arrays.add(array.bytes);
    sum.usedBytes += array.usedBytes;
  }
  std::vector<ModelFinding> all;
  for (const auto& [key, sum] : byPlace) {
    const auto& [place, isString] = key;
    const std::string text =
        fmt::format("The {} in {} use only {} of {}", isString ? "strings" : "slices", place,
                    formatBytes(sum.usedBytes), counted(sum.arrays.blocks, "larger array"));
    all.push_back({.finding = "pinned",
                   .bytes = sum.arrays.bytes - sum.usedBytes,
                   .describe =
                       [text](uint64_t bytes) {
                         return fmt::format("{}, and so pin {}.", text, formatBytes(bytes));
                       },
                   .remedies = {isString ? "A substring keeps all of its string. Copy the part "
                                           "that is needed, with strings.Clone."
                                         : "A slice keeps all of its array. Copy the part that is "
                                           "needed, with slices.Clone, or set an empty one to "
                                           "nil."}});
  }
  return all;
}

}  // namespace memwalk::go
