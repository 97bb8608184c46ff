#include "languages/go/functions.hpp"

namespace memwalk::go {
namespace {

// The fields of the runtime's `_func`. Its tables of values, and then its data, follow it.
enum FunctionField : uint8_t {
  EntryOffset = 0,
  Name = 4,
  FileTable = 20,
  LineTable = 24,
  TableCount = 28,
  Unit = 32,
};
constexpr uint64_t kInliningTable = 2;
constexpr uint64_t kInliningData = 3;

uint64_t takeVarint(Bytes& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; !bytes.empty() && shift < 35; shift += 7) {
    const auto byte = static_cast<uint64_t>(bytes.front());
    bytes = bytes.subspan(1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace

Functions::Functions(const Binary& binary)
    : binary_(binary), image_(*binary.image), text_(binary.range(Binary::Text)) {}

Address Functions::recordAt(Address code) const {
  if (!text_.contains(code)) return {};
  const Address index = binary_.pointer(Binary::FunctionIndex);
  uint64_t low = 0;
  for (uint64_t high = binary_.pointer(Binary::FunctionIndex + 1).value - 1; high - low > 1;) {
    const uint64_t middle = low + (high - low) / 2;
    (u32(index + middle * kWord) <= code - text_.start ? low : high) = middle;
  }
  return binary_.pointer(Binary::Functions) + u32(index + low * kWord + 4);
}

std::string_view Functions::textAt(Binary::Word table, uint32_t offset) const {
  return cString(image_.view(Range::sized(binary_.pointer(table) + offset, kKiB)));
}

// A table is pairs of changes: to the value, and to the offset in the function. -1 is no value.
int64_t Functions::valueAt(uint32_t table, uint64_t offset) const {
  if (table == 0) return -1;
  const uint64_t instructionBytes = image_.word(binary_.pointer(0)) >> 48 & 0xff;
  Bytes bytes = image_.view(Range::sized(binary_.pointer(Binary::PcTables) + table, kMiB));
  int64_t value = -1;
  for (uint64_t end = 0; !bytes.empty();) {
    const auto change = static_cast<int64_t>(takeVarint(bytes));
    if (change == 0 && end != 0) break;
    value += change >> 1 ^ -(change & 1);
    end += takeVarint(bytes) * instructionBytes;
    if (offset < end) return value;
  }
  return -1;
}

std::string_view Functions::nameOfEntry(Address code) const {
  const Address record = recordAt(code);
  return record && text_.start + u32(record + EntryOffset) == code
             ? textAt(Binary::FunctionNames, u32(record + Name))
             : std::string_view();
}

std::vector<Call> Functions::callsAt(Address code) const {
  constexpr size_t kDeepestInlining = 64;
  const Address record = recordAt(code);
  if (!record) return {};
  const bool isOld = binary_.isBefore120;
  const Address tables = record + (isOld ? 40 : 44);
  const uint64_t tableCount = u32(record + TableCount);
  const uint32_t inlining = tableCount > kInliningTable ? u32(tables + 4 * kInliningTable) : 0;
  const Address tree = binary_.functionData() + u32(tables + 4 * (tableCount + kInliningData));

  std::vector<Call> calls;
  for (uint64_t offset = code - text_.start - u32(record + EntryOffset);
       calls.size() < kDeepestInlining;) {
    const int64_t inlined = valueAt(inlining, offset);
    const Address node = tree + inlined * (isOld ? 20 : 16);
    const uint64_t file = u32(record + Unit) + valueAt(u32(record + FileTable), offset);
    calls.push_back(
        {textAt(Binary::FunctionNames, u32(inlined < 0 ? record + Name : node + (isOld ? 12 : 4))),
         baseName(textAt(Binary::Files, u32(binary_.pointer(Binary::Units) + 4 * file))),
         static_cast<uint64_t>(std::max<int64_t>(valueAt(u32(record + LineTable), offset), 0))});
    if (inlined < 0) break;
    offset = u32(node + (isOld ? 16 : 8));
  }
  return calls;
}

}  // namespace memwalk::go
