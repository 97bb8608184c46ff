#include "graph/word_filter.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <bit>
#include <utility>

#include "base/cpu.hpp"

namespace memwalk {
namespace {

// Pieces are scattered over the heap. Asking for them well ahead lets their cache misses overlap.
constexpr size_t kLookAhead = 64;
constexpr size_t kLineBytes = 64;
constexpr size_t kStretchBytes = 8 * kLineBytes;

[[gnu::always_inline]] inline void prefetch(Bytes piece) {
  prefetchLine(piece.data());
  prefetchLine(piece.data() + std::min(piece.size() - 1, kLineBytes));
  prefetchLine(piece.data() + std::min(piece.size() - 1, 2 * kLineBytes));
}

[[gnu::always_inline]] inline void prefetchAhead(std::span<const Bytes> pieces, size_t position) {
  if (position == 0) {
    for (const Bytes piece : pieces.first(std::min(pieces.size(), kLookAhead))) prefetch(piece);
  }
  if (position + kLookAhead < pieces.size()) prefetch(pieces[position + kLookAhead]);
}

// Most of a large buffer has no pointer. This test has no branch, so the compiler vectorises it.
template <class Word>
bool mayHavePointer(const std::byte* stretch, Range bounds) {
  uint64_t allOutside = ~uint64_t{0};
  for (size_t offset = 0; offset < kStretchBytes; offset += sizeof(Word)) {
    const uint64_t word = load<Word>(stretch + offset) & kAddressBits;
    allOutside &= (word - bounds.start.value) | (bounds.end.value - word);
  }
  return allOutside >> 63 == 0 || bounds.end.value > kAddressBits;
}

template <class Word, bool WithPlaces>
MEMWALK_HOT void filterWords(std::span<const Bytes> pieces, Range bounds, FilterOutput out) {
  size_t count = 0;
  const auto filter = [&](Bytes bytes) {
    for (size_t offset = 0; offset + sizeof(Word) <= bytes.size(); offset += sizeof(Word)) {
      const Address word{load<Word>(&bytes[offset])};
      out.words[count] = word;
      if constexpr (WithPlaces) out.places[count] = &bytes[offset];
      const Address plain{word.value & (word.isAligned(8) ? kAddressBits : ~uint64_t{0})};
      count += plain - bounds.start < bounds.size() ? 1 : 0;
    }
  };
  for (size_t position = 0; position < pieces.size(); ++position) {
    prefetchAhead(pieces, position);
    Bytes piece = pieces[position];
    for (; piece.size() >= kStretchBytes; piece = piece.subspan(kStretchBytes)) {
      if (mayHavePointer<Word>(piece.data(), bounds)) filter(piece.first(kStretchBytes));
    }
    filter(piece);
    out.ends[position] = count;
  }
}

template <class Word>
void filterPlainly(std::span<const Bytes> pieces, Range bounds, FilterOutput out) {
  out.places != nullptr ? filterWords<Word, true>(pieces, bounds, out)
                        : filterWords<Word, false>(pieces, bounds, out);
}

#if defined(__x86_64__)

// Masked loads take a short piece in one step, with no loop whose end would be mispredicted.
// The words that are masked off read as zero, which is in no heap. Their cache line is waited for
// all the same, so the loads keep to the piece's own lines. (AVX2 is slower than plain.)
[[gnu::target("avx512f,bmi2,popcnt")]] void filterAvx512(std::span<const Bytes> pieces,
                                                         Range bounds, FilterOutput out) {
  const __m512i start = _mm512_set1_epi64(static_cast<int64_t>(bounds.start.value));
  const __m512i size = _mm512_set1_epi64(static_cast<int64_t>(bounds.size()));
  const __m512i offsets = _mm512_setr_epi64(0, 8, 16, 24, 32, 40, 48, 56);
  const __m512i lowBits = _mm512_set1_epi64(7);
  const __m512i addressBits = _mm512_set1_epi64(static_cast<int64_t>(kAddressBits));
  size_t count = 0;
  for (size_t position = 0; position < pieces.size(); ++position) {
    prefetchAhead(pieces, position);
    const Bytes piece = pieces[position];
    size_t before = reinterpret_cast<uintptr_t>(piece.data()) % kLineBytes / 8;
    const std::byte* data = piece.data() - before * 8;
    for (auto left = static_cast<int64_t>(before + piece.size() / 8); left > 0; left -= 16) {
      unsigned present = _bzhi_u32(0xffffU << std::exchange(before, 0),
                                   static_cast<unsigned>(std::min<int64_t>(left, 16)));
      for (const std::byte* line : {data, data + (left > 8 ? kLineBytes : 0)}) {
        const __m512i words = _mm512_maskz_loadu_epi64(static_cast<__mmask8>(present), line);
        const __m512i plain = _mm512_mask_and_epi64(words, _mm512_testn_epi64_mask(words, lowBits),
                                                    words, addressBits);
        const __mmask8 choice = _mm512_cmplt_epu64_mask(_mm512_sub_epi64(plain, start), size);
        _mm512_storeu_si512(out.words + count, _mm512_maskz_compress_epi64(choice, words));
        if (out.places != nullptr) {
          const __m512i places =
              _mm512_add_epi64(_mm512_set1_epi64(reinterpret_cast<intptr_t>(line)), offsets);
          _mm512_storeu_si512(out.places + count, _mm512_maskz_compress_epi64(choice, places));
        }
        count += std::popcount(choice);
        present >>= 8;
      }
      data += 2 * kLineBytes;
    }
    out.ends[position] = count;
  }
}

#endif

}  // namespace

std::vector<WordFilter> wordFilters(unsigned wordBytes) {
  if (wordBytes == 4) return {filterPlainly<uint32_t>};
  std::vector<WordFilter> filters = {filterPlainly<uint64_t>};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) filters.push_back(filterAvx512);
#endif
  return filters;
}

}  // namespace memwalk
