#include "debuginfo/exports.hpp"

#include <elf.h>
#include <libelf.h>

#include <string>
#include <vector>

namespace memwalk {
namespace {

// Real tables are far smaller. These only bound the walk of a damaged one.
constexpr uint64_t kMostDynamicBytes = 64 * kKiB;
constexpr int kLongestChain = 4096;

struct SymbolLayout {
  uint64_t bytes, value, size, section;
};
template <class Symbol>
constexpr SymbolLayout kLayoutOf = {sizeof(Symbol), offsetof(Symbol, st_value),
                                    offsetof(Symbol, st_size), offsetof(Symbol, st_shndx)};

}  // namespace

Exports::Exports(const Memory& memory, Range dynamic, Range module, uint64_t bias)
    : memory_(memory), bias_(bias) {
  const uint64_t word = memory.wordBytes();
  for (uint64_t offset = 0; offset < std::min(dynamic.size(), kMostDynamicBytes);
       offset += 2 * word) {
    const uint64_t tag = memory.word(dynamic.start + offset);
    Address table = memory.pointer(dynamic.start + offset + word);
    if (!module.contains(table)) table += bias_;  // glibc relocates these; musl does not
    if (tag == DT_NULL) break;
    if (tag == DT_SYMTAB) symbols_ = table;
    if (tag == DT_STRTAB) names_ = table;
    if (tag == DT_STRSZ) namesBytes_ = memory.word(dynamic.start + offset + word);
    if (tag == DT_GNU_HASH) gnuHash_ = table;
    if (tag == DT_HASH) systemVHash_ = table;
  }
}

std::optional<Range> Exports::find(std::string_view name) const {
  if (gnuHash_) return findByGnuHash(name);
  return systemVHash_ ? findBySystemVHash(name) : std::nullopt;
}

uint32_t Exports::entry(Address table, uint64_t index) const {
  return static_cast<uint32_t>(memory_.integer(table + 4 * index, 4).value_or(0));
}

std::optional<Range> Exports::symbolIfNamed(uint64_t index, std::string_view name) const {
  const SymbolLayout layout =
      memory_.wordBytes() == 8 ? kLayoutOf<Elf64_Sym> : kLayoutOf<Elf32_Sym>;
  const Address symbol = symbols_ + index * layout.bytes;
  std::vector<std::byte> stored(name.size() + 1);
  if (!memory_.read(names_ + entry(symbol, 0), stored) || cString(stored) != name ||
      memory_.integer(symbol + layout.section, 2).value_or(SHN_UNDEF) == SHN_UNDEF) {
    return std::nullopt;
  }
  return Range::sized(memory_.pointer(symbol + layout.value) + bias_,
                      memory_.word(symbol + layout.size));
}

std::optional<Range> Exports::findByGnuHash(std::string_view name) const {
  const uint64_t bucketCount = entry(gnuHash_, 0);
  const uint64_t firstHashed = entry(gnuHash_, 1);
  if (bucketCount == 0) return std::nullopt;
  const Address buckets = gnuHash_ + 16 + uint64_t{entry(gnuHash_, 2)} * memory_.wordBytes();
  uint64_t index = entry(buckets, elf_gnu_hash(std::string(name).c_str()) % bucketCount);
  for (int step = 0; index >= firstHashed && step < kLongestChain; ++step, ++index) {
    if (const auto found = symbolIfNamed(index, name)) return found;
    const bool endsChain = (entry(buckets, bucketCount + index - firstHashed) & 1) != 0;
    if (endsChain) break;
  }
  return std::nullopt;
}

std::optional<Range> Exports::findBySystemVHash(std::string_view name) const {
  const uint64_t bucketCount = entry(systemVHash_, 0);
  if (bucketCount == 0) return std::nullopt;
  const Address buckets = systemVHash_ + 8;
  uint64_t index = entry(buckets, elf_hash(std::string(name).c_str()) % bucketCount);
  for (int step = 0; index != STN_UNDEF && step < kLongestChain; ++step) {
    if (const auto found = symbolIfNamed(index, name)) return found;
    index = entry(buckets, bucketCount + index);
  }
  return std::nullopt;
}

}  // namespace memwalk
