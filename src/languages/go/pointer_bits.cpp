#include "languages/go/pointer_bits.hpp"

namespace memwalk::go {
namespace {

uint64_t lowBits(uint64_t bits, uint64_t count) {
  return count >= 64 ? bits : bits & ((uint64_t{1} << count) - 1);
}

}  // namespace

PointerBits::PointerBits(const State& state, const BlockIndex& index)
    : image_(*state.binary.image), index_(index) {
  const Binary& binary = state.binary;
  const std::optional<GoType> record = binary.findStruct("runtime.moduledata");
  for (const auto& [section, name] :
       {std::pair(Binary::Data, "gcdatamask"), {Binary::Bss, "gcbssmask"}}) {
    const std::optional<GoType::Field> field = record ? record->field(name) : std::nullopt;
    if (const Address bits =
            field ? image_.pointer(binary.record + field->offset + kWord) : Address())
      sections_.push_back({binary.range(section), bits});
  }

  // With Green Tea, a span ends in its marks. An object of a known type shows where the bits are.
  const std::optional<Block> block = index.find(state.goroutines.front().record);
  const std::optional<GoType> type = binary.typeAt(state.goroutineType);
  if (!state.hasHeaders || !block || !type || block->bytes > kLargestWithoutHeader) return;
  for (const uint64_t trailerBytes : {0, 128}) {
    if (read(*block, trailerBytes) == of(*type)) trailerBytes_ = trailerBytes;
  }
}

// A span of small objects is one page.
uint64_t PointerBits::read(const Block& block, uint64_t trailerBytes) const {
  const Address page = block.range.start.alignedDown(kPageBytes);
  const uint64_t first = (block.range.start - page) / kWord;
  const Address at = page + (kPageBytes - trailerBytes - kPageBytes / 64 + first / 64 * kWord);
  const uint64_t high = first % 64 == 0 ? 0 : image_.word(at + kWord) << (64 - first % 64);
  return lowBits(image_.word(at) >> first % 64 | high, block.bytes / kWord);
}

std::optional<uint64_t> PointerBits::of(const Block& block) const {
  if (!trailerBytes_ || !block.traits.collected || block.traits.pointerFree ||
      block.bytes > kLargestWithoutHeader)
    return std::nullopt;
  return block.bytes == kWord ? 1 : read(block, *trailerBytes_);
}

uint64_t PointerBits::of(const GoType& type) const {
  return lowBits(image_.word(type.pointerBits()), type.pointerBytes() / kWord);
}

bool PointerBits::isScalar(Address place) const {
  for (const auto& [range, bits] : sections_) {
    const uint64_t word = (place - range.start) / kWord;
    if (range.contains(place)) return (image_.word(bits + word / 8) >> word % 8 & 1) == 0;
  }
  const std::optional<Block> block = index_.find(place);
  const std::optional<uint64_t> bits = block ? of(*block) : std::nullopt;
  return bits && (*bits >> (place - block->range.start) / kWord & 1) == 0;
}

}  // namespace memwalk::go
