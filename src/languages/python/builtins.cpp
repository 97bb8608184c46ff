#include "languages/python/builtins.hpp"

#include <algorithm>
#include <bit>
#include <boost/locale/encoding_utf.hpp>

namespace memwalk::python {
namespace {

constexpr uint64_t kStringState = 32;
constexpr uint64_t kLongestText = 1024;

}  // namespace

Range Builtins::array(Address start, uint64_t count, uint64_t itemBytes) const {
  if (count == 0 || count > UINT32_MAX) return {};
  const Range items = Range::sized(start, count * itemBytes);
  if (const std::optional<Block> block = index_.find(start))
    return block->range.contains(items) ? items : Range();
  return index_.table().find(start) == nullptr && image_.view(items).size() == items.size()
             ? items
             : Range();
}

std::vector<Address> Builtins::tupleItems(Address tuple) {
  std::vector<Address> items;
  if (classes_.is(tuple, Base::Tuple))
    forEachItem(
        array(tuple + layout_.shift + layout_.tupleItems, member(tuple, offset::kSize).value),
        [&](Address item) { items.push_back(item); });
  return items;
}

Bytes Builtins::bytesOf(Address bytes) {
  constexpr uint64_t kContents = 32;
  if (!classes_.is(bytes, Base::Leaf)) return {};
  return image_.view(
      array(bytes + layout_.shift + kContents, member(bytes, offset::kSize).value, 1));
}

// A free-threaded build from 3.14 has a whole byte for the first field.
Builtins::StringState Builtins::decodeState(uint64_t bits) const {
  const uint64_t rest = bits >> (layout_.isFreeThreaded && layout_.isAtLeast(14) ? 8 : 2);
  return {(bits & 3) != 0, (rest & 8) != 0, (rest & 16) != 0, static_cast<unsigned>(rest & 7)};
}

bool Builtins::isPlainAscii(const Object& string) const {
  constexpr uint64_t kWideCopy = 40;
  const StringState state = decodeState(field(string.bytes, layout_.shift + kStringState, 4));
  return state.isCompact && state.isAscii &&
         (layout_.isAtLeast(12) || field(string.bytes, kWideCopy, 8) == 0);
}

std::string Builtins::textOf(Address string) {
  if (!classes_.is(string, Base::Str)) return "";
  const StringState state = decodeState(member(string, kStringState).value);
  const uint64_t length = member(string, offset::kSize).value;
  if (!state.isCompact || length > kLongestText || !std::has_single_bit(state.characterBytes))
    return "";
  const uint64_t moreHeader = state.isAscii ? 0 : layout_.isAtLeast(12) ? 16 : 24;
  std::vector<std::byte> bytes(length * state.characterBytes);
  if (!image_.read(string + layout_.shift + layout_.asciiText + moreHeader, bytes)) return "";
  if (state.isAscii) return std::string(asText(bytes));
  std::u32string characters;
  for (size_t at = 0; at < bytes.size(); at += state.characterBytes)
    characters += static_cast<char32_t>(field(bytes, at, state.characterBytes));
  return boost::locale::conv::utf_to_utf<char>(characters);
}

bool isIdentifier(std::string_view text) {
  constexpr size_t kLongestName = 200;
  const auto isPart = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '_' || each >= 0x80;
  };
  return !text.empty() && text.size() <= kLongestName &&
         std::isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::ranges::all_of(text, isPart);
}

std::string Builtins::identifierOf(Address string) {
  if (!decodeState(member(string, kStringState).value).isInterned) return "";
  std::string text = textOf(string);
  return isIdentifier(text) ? text : "";
}

// The entries follow a header and an index of as few bytes a slot as will do.
DictTable Builtins::tableOfKeys(Address keys) const {
  constexpr uint64_t kWithHash = 24;
  constexpr uint64_t kWithoutHash = 16;
  DictTable table{keys};
  if (layout_.isAtLeast(11)) {
    const uint64_t sizes = image_.word(keys + 8);
    const uint64_t indexShift = sizes >> 8 & 0xff;
    table.entryBytes = (sizes >> 16 & 0xff) == 0 ? kWithHash : kWithoutHash;
    if (indexShift < 40)
      table.entries =
          array(keys + 32 + (uint64_t{1} << indexShift), image_.word(keys + 24), table.entryBytes);
  } else {
    const uint64_t slots = image_.word(keys + 8);
    table.entryBytes = kWithHash;
    if (slots <= UINT32_MAX)
      table.entries = array(keys + 40 +
                                slots * (slots <= 0xff     ? 1
                                         : slots <= 0xffff ? 2
                                                           : 4),
                            image_.word(keys + 32), kWithHash);
  }
  // A damaged header may lead to some other block.
  constexpr uint64_t kSmallestHeader = 32;
  if (!table.entries.empty() && table.entries.start - keys > 2 * kSmallestHeader &&
      array(keys, table.entries.end - keys, 1).empty())
    table.entries = {};
  return table;
}

DictTable Builtins::tableOf(Address dict) {
  if (!classes_.is(dict, Base::Dict)) return {};
  DictTable table = tableOfKeys(member(dict, offset::kDictKeys));
  table.values = member(dict, offset::kDictValues);
  if (!table.values) return table;
  uint64_t count = table.size();
  if (layout_.isAtLeast(13)) {
    // They follow their capacity, their number, and whether they are in an object.
    const uint64_t header = image_.word(table.values);
    count = std::min(count, header & 0xff);
    table.hasValuesInObject = (header >> 16 & 0xff) != 0;
    table.values += kWord;
  }
  table.entries = Range::sized(table.entries.start,
                               array(table.values, count).size() / kWord * table.entryBytes);
  return table;
}

}  // namespace memwalk::python
