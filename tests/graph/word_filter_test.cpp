#include "graph/word_filter.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace memwalk {
namespace {

RC_GTEST_PROP(WordFilter, EveryKindKeepsTheWordsInBounds,
              (const std::vector<std::vector<uint8_t>>& values)) {
  const Range bounds{{50}, {200}};
  std::vector<std::vector<uint64_t>> words;
  std::vector<Bytes> pieces;
  std::vector<Address> expected;
  std::vector<size_t> expectedEnds;
  std::vector<const std::byte*> expectedPlaces;
  size_t total = 0;
  for (const auto& piece : values) {
    if (piece.empty()) continue;
    pieces.push_back(std::as_bytes(std::span(words.emplace_back(piece.begin(), piece.end()))));
    total += piece.size();
    for (uint64_t& word : words.back()) {
      const bool passes = bounds.contains(Address{word}) && (word % 3 == 0 || word % 8 == 0);
      word |= word % 3 << 55;  // a tag
      if (passes) expected.push_back({word});
      if (passes) expectedPlaces.push_back(reinterpret_cast<const std::byte*>(&word));
    }
    expectedEnds.push_back(expected.size());
  }
  for (const WordFilter filter : wordFilters(8)) {
    std::vector<Address> found(total + kFilterOverrun);
    std::vector<size_t> ends(pieces.size());
    std::vector<const std::byte*> places(found.size());
    filter(pieces, bounds, {found.data(), ends.data(), places.data()});
    RC_ASSERT(ends == expectedEnds);
    found.resize(expected.size());
    RC_ASSERT(found == expected);
    RC_ASSERT(std::equal(expectedPlaces.begin(), expectedPlaces.end(), places.begin()));
  }
}

RC_GTEST_PROP(WordFilter, EveryKindFindsOnePointerInALargeBuffer, (bool isFirst, bool hasTag)) {
  const Range bounds{{0x5000}, {0x9008}};
  std::vector<uint64_t> words(*rc::gen::inRange<size_t>(1, 400), *rc::gen::element(0UL, ~0UL));
  const uint64_t pointer = (isFirst ? 0x5000 : 0x9000) | (hasTag ? uint64_t{0xbeef} << 48 : 0);
  words[*rc::gen::inRange<size_t>(0, words.size())] = pointer;
  const std::array pieces = {std::as_bytes(std::span(words))};
  for (const WordFilter filter : wordFilters(8)) {
    std::vector<Address> found(words.size() + kFilterOverrun);
    size_t end = 0;
    filter(pieces, bounds, {found.data(), &end});
    RC_ASSERT(end == 1U && found.front().value == pointer);
  }
}

}  // namespace
}  // namespace memwalk
