#include "heap/go/binary.hpp"

#include <fmt/core.h>

namespace memwalk::go {
namespace {

constexpr uint64_t kNameOffset = 40;

// A byte of flags, a varint and the text.
std::string_view nameAt(const Image& image, Address at) {
  const Bytes bytes = image.view(Range::sized(at, 16 * kKiB + 3));
  const uint64_t low = field(bytes, 1, 1);
  return asText(low < 0x80 ? slice(bytes, 2, low)
                           : slice(bytes, 3, (low & 0x7f) | field(bytes, 2, 1) << 7));
}

Address findText(const Image& image, Range range, std::string_view text) {
  for (const Extent& extent : image.extentsIn(range)) {
    const Bytes bytes = extent.bytes(range);
    if (const void* found = memmem(bytes.data(), bytes.size(), text.data(), text.size()))
      return extent.range.start + (static_cast<const std::byte*>(found) - extent.data);
  }
  return {};
}

// Go's own linker puts the build information first in the data. Other linkers put it after .data.
bool mayBeGo(const Module& module, const Image& image) {
  if (module.exported("_cgo_topofstack")) return true;
  return module.isMain && std::ranges::any_of(module.data(), [&](Range data) {
           const Range start = data.clippedTo(Range::sized(data.start, 4 * kMiB));
           return static_cast<bool>(findText(image, start, "\xff Go buildinf:"));
         });
}

// `moduledata` starts with pointers to the header of the function table, and to the names after it.
std::optional<Binary> findRecord(const Module& module, const Image& image) {
  constexpr uint64_t kHeader119 = 0x0800'0000'ffff'fff0;
  constexpr uint64_t kHeader120 = 0x0800'0000'ffff'fff1;
  constexpr uint64_t kInstructionSize = uint64_t{0xff} << 48;
  const RangeSet data = module.data();
  for (const Range range : data) {
    for (const Extent& extent : image.extentsIn(range)) {
      const Range part = extent.range.clippedTo({range.start.alignedUp(kWord), range.end});
      const Bytes bytes = extent.bytes(part);
      for (size_t offset = 0; offset + kWord <= bytes.size(); offset += kWord) {
        const Address header{load<uint64_t>(&bytes[offset])};
        if (!module.range().contains(header)) continue;
        const uint64_t distance = image.pointer(part.start + offset + kWord) - header;
        if (distance == 0 || distance > kKiB || image.word(header + 32) != distance) continue;
        const uint64_t magic = image.word(header) & ~kInstructionSize;
        if (magic != kHeader119 && magic != kHeader120) continue;
        const Binary binary{&image, &module, part.start + offset, magic == kHeader119};
        const auto isData = [&](Binary::Word section) {
          return !binary.range(section).empty() && data.contains(binary.range(section));
        };
        if (isData(Binary::Data) && isData(Binary::Bss) && isData(Binary::PlainBss)) return binary;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::string_view GoType::name() const {
  constexpr uint64_t kExtraStar = 2;  // T shares the name of *T
  const std::string_view text = nameAt(*image_, names_ + static_cast<uint32_t>(word(kNameOffset)));
  return (flags() & kExtraStar) != 0 && !text.empty() ? text.substr(1) : text;
}

std::vector<GoType::Field> GoType::fields() const {
  constexpr uint64_t kMostFields = 4096;
  std::vector<Field> all;
  const uint64_t count = kind() == Kind::Struct ? std::min(word(64), kMostFields) : 0;
  for (Address at{word(56)}; all.size() < count; at += 3 * kWord) {
    all.push_back({nameAt(*image_, image_->pointer(at)), image_->pointer(at + kWord),
                   image_->word(at + 2 * kWord)});
  }
  return all;
}

std::optional<GoType::Field> GoType::field(std::string_view name) const {
  for (const Field& each : fields()) {
    if (each.name == name) return each;
  }
  return std::nullopt;
}

std::optional<Binary> Binary::find(const Program& program) {
  if (!program.target.image || program.memory.wordBytes() != kWord) return std::nullopt;
  for (const Module& module : program.modules) {
    if (!mayBeGo(module, *program.target.image)) continue;
    if (auto binary = findRecord(module, *program.target.image)) return binary;
  }
  return std::nullopt;
}

std::optional<GoType> Binary::typeAt(Address address) const {
  const Range all = types();
  if (!all.contains(address) || !address.isAligned(kWord)) return std::nullopt;
  const GoType type(*image, all.start, address);
  const uint64_t alignment = image->word(address + 16) >> 40 & 0xff;
  const uint64_t name = static_cast<uint32_t>(image->word(address + kNameOffset));
  const bool isSound = type.kind() != Kind{} && type.kind() <= Kind::UnsafePointer &&
                       std::has_single_bit(alignment) && alignment <= kWord &&
                       type.size() % alignment == 0 && type.size() >> 48 == 0 &&
                       image->word(address + 8) <= type.size() && name != 0 && name < all.size() &&
                       !type.name().empty();
  return isSound ? std::optional(type) : std::nullopt;
}

std::optional<GoType> Binary::findStruct(std::string_view name) const {
  const Range all = types();
  const Address text =
      findText(*image, all, fmt::format("{}*{}", static_cast<char>(name.size() + 1), name));
  if (!text) return std::nullopt;
  const uint64_t wanted = text - 1 - all.start;
  for (const Extent& extent : image->extentsIn(all)) {
    const Range part = extent.range.clippedTo({all.start.alignedUp(kWord), all.end});
    const Bytes bytes = extent.bytes(part);
    for (size_t offset = 0; offset + kWord <= bytes.size(); offset += kWord) {
      if (load<uint32_t>(&bytes[offset]) != wanted) continue;
      const std::optional<GoType> type = typeAt(part.start + offset - kNameOffset);
      if (type && type->kind() == Kind::Struct) return type;
    }
  }
  return std::nullopt;
}

}  // namespace memwalk::go
