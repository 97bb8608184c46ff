#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>

#include "base/tally.hpp"
#include "layout/recording.h"
#include "target/memory.hpp"
#include "target/target.hpp"

namespace memwalk {

// A time of the recorder's, from the start of the recording.
uint64_t nanosecondsOfTime(uint32_t time);

// The recorder's tables. They are untrusted: what is damaged is left out, and noted.
class Recording {
 public:
  // A block or a mapping.
  struct Record {
    Address address;
    uint64_t requested;
    uint32_t stack;
    uint32_t time;
  };
  // What is left of a block that was freed. A number is 0 if it is not known.
  struct FreedRecord {
    uint32_t stack;
    uint32_t site;       // that freed it
    uint64_t requested;  // known only of a large block
  };
  struct Totals {
    Tally allocated;
    uint64_t peakBytes = 0;
    uint64_t liveBytes = 0;
    std::optional<uint64_t> temporary;
  };

  // `bytes` has the recording, by offset. Throws Error unless it is one that we can read.
  Recording(std::unique_ptr<const Memory> bytes, std::vector<Range> written,
            const std::string& name);

  const MemwalkRecording& header() const { return header_; }
  bool isDamaged() const { return isDamaged_; }
  // Whether it has the sizes and the moments, which version 1 lacks.
  bool hasHistory() const { return header_.version >= 2; }
  bool countsTemporary() const { return hasHistory() && sampleBytes() == 0; }

  // The mean number of bytes between sampled blocks, or 0 if all were recorded.
  uint32_t sampleBytes() const { return static_cast<uint32_t>(header_.sampleBytes); }
  // How many blocks a recorded one stands for.
  double weightOf(uint64_t requested) const;

  std::optional<Record> blockAt(Address address) const;
  // Of the block that last started at `address`, if none has taken its cell since.
  std::optional<FreedRecord> freedBlockAt(Address address) const;
  void forEachBlock(const std::function<void(const Record&)>& visit) const;
  std::vector<Record> mappings() const;
  // Of each stack that ever allocated. They count requested bytes.
  std::map<uint32_t, Totals> totals() const;
  // By the largest size in each class.
  std::map<uint64_t, uint64_t> callsBySize() const;
  std::vector<MemwalkRecordedMoment> moments() const;

  // The native part of a stack, without its Python lines.
  std::optional<MemwalkRecordedStack> stack(uint32_t number) const;
  bool isOfMappings(uint32_t number) const;
  // Innermost first.
  std::vector<MemwalkRecordedPythonLine> pythonLinesOf(uint32_t number) const;
  // Innermost first.
  std::vector<uint32_t> sitesOf(const MemwalkRecordedStack& stack) const;
  std::optional<MemwalkRecordedSite> site(uint32_t number) const;
  std::optional<MemwalkRecordedModule> module(uint32_t number) const;

 private:
  struct Chunk {
    uint64_t key;  // the number of its first item, or the address of its first cell
    uint64_t count;
    unsigned shift;
    Address items;
  };

  uint64_t callsIn(uint64_t count) const;
  void readChunks(MemwalkTable table);
  std::optional<Record> decodeCell(const Chunk& chunk, uint64_t position, uint64_t cell) const;
  template <class Item>
  std::optional<Item> read(Address offset) const;
  template <class Item>
  std::optional<Item> item(MemwalkTable table, uint64_t number) const;
  template <class Item, class Visit>
  void forEachWritten(const Chunk& chunk, Visit visit) const;

  std::unique_ptr<const Memory> bytes_;
  RangeSet written_;  // the rest is zeros, or unknown
  MemwalkRecording header_{};
  std::array<std::vector<Chunk>, MEMWALK_TABLES> tables_;  // by shift, and then by key
  std::vector<unsigned> shifts_;                           // that the chunks of blocks have
  bool isDamaged_ = false;
};

}  // namespace memwalk
