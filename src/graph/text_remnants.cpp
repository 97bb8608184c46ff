#include "graph/text_remnants.hpp"

#include <array>

namespace memwalk {
namespace {

constexpr size_t kWideWord = 8;

bool isTextByte(std::byte each) {
  return (each >= std::byte{' '} && each <= std::byte{'~'}) || each == std::byte{'\n'} ||
         each == std::byte{'\t'};
}

// How many characters precede a terminator at the start of `bytes`, if nothing else does.
std::optional<size_t> terminatedLength(Bytes bytes) {
  const auto end = std::ranges::find_if_not(bytes, isTextByte);
  return end != bytes.end() && *end == std::byte{0} ? std::optional<size_t>(end - bytes.begin())
                                                    : std::nullopt;
}

// A short std::string has its text's address, its length, and then two words of text.
bool isInShortString(Bytes piece, size_t offset, const Image& image) {
  for (const size_t before : {size_t{0}, kWideWord}) {
    if (offset < before + 2 * kWideWord) continue;
    const size_t text = offset - before;
    const Range buffer = Range::sized({field(piece, text - 2 * kWideWord, kWideWord)}, 1);
    if (image.view(buffer).data() == &piece[text]) return true;
  }
  return false;
}

bool endsText(Address word, Bytes piece, size_t offset, const Image& image) {
  if (isInShortString(piece, offset, image)) return true;
  if (offset == 0 || terminatedLength(slice(piece, 0, offset + kWideWord)) < offset) return false;
  // In a list whose nodes have their links after a key of text, that is true of every link.
  std::array<std::byte, kWideWord> beforeTarget{};
  image.read(word - beforeTarget.size(), beforeTarget);
  return !std::ranges::all_of(beforeTarget, isTextByte);
}

}  // namespace

bool isOnlyEndOfText(Address word, std::span<const Bytes> pieces, const Image& image) {
  if (image.wordBytes() != kWideWord || !terminatedLength(std::as_bytes(std::span(&word.value, 1))))
    return false;
  bool found = false;
  for (const Bytes piece : pieces) {
    for (size_t offset = 0; offset + kWideWord <= piece.size(); offset += kWideWord) {
      if (load<uint64_t>(&piece[offset]) != word.value) continue;
      if (!endsText(word, piece, offset, image)) return false;
      found = true;
    }
  }
  return found;
}

}  // namespace memwalk
