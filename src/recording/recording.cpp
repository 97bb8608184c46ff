#include "recording/recording.hpp"

#include <chrono>

#include "base/error.hpp"

namespace memwalk {
namespace {

constexpr uint64_t kCellBytes = sizeof(uint64_t);
constexpr uint64_t kEighthBytes = 8;
constexpr unsigned kLargestShift = 32;

constexpr std::array<uint64_t, MEMWALK_TABLES> kItemBytes = {
    sizeof(MemwalkRecordedModule),  sizeof(MemwalkRecordedSite),
    sizeof(MemwalkRecordedNode),    sizeof(MemwalkRecordedStack),
    sizeof(MemwalkRecordedTally),   kCellBytes,
    sizeof(MemwalkRecordedMapping), sizeof(uint64_t),
    sizeof(MemwalkRecordedMoment),  sizeof(MemwalkRecordedPythonLine)};

// As version 1 has it.
struct FirstTally {
  MemwalkRecordedAmount allocated;
  MemwalkRecordedAmount live;
  MemwalkRecordedAmount atPeak;
  uint64_t peakNumber;
};

uint32_t takeBits(uint64_t& bits, unsigned count) {
  return static_cast<uint32_t>(std::exchange(bits, bits >> count) & ((uint64_t{1} << count) - 1));
}

bool isOfFreedBlock(uint64_t cell) {
  return cell >> 63 != 0 && takeBits(cell, MEMWALK_CELL_STACK_BITS) == 0;
}

// The last chunk with this shift that starts at or before `key`.
template <class Chunk>
const Chunk* chunkBefore(const std::vector<Chunk>& chunks, unsigned shift, uint64_t key) {
  const auto after = std::ranges::upper_bound(
      chunks, std::pair(shift, key), {},
      [](const Chunk& chunk) { return std::pair(chunk.shift, chunk.key); });
  return after != chunks.begin() && std::prev(after)->shift == shift ? &*std::prev(after) : nullptr;
}

}  // namespace

uint64_t nanosecondsOfTime(uint32_t time) {
  return std::chrono::nanoseconds(std::chrono::milliseconds(memwalkMillisecondsOf(time))).count();
}

template <class Item>
std::optional<Item> Recording::read(Address offset) const {
  Item value;
  if (!bytes_->read(offset, std::as_writable_bytes(std::span(&value, 1)))) return std::nullopt;
  return value;
}

template <class Item>
std::optional<Item> Recording::item(MemwalkTable table, uint64_t number) const {
  const Chunk* chunk = chunkBefore(tables_.at(table), 0, number);
  if (chunk == nullptr || number - chunk->key >= chunk->count) return std::nullopt;
  return read<Item>(chunk->items + (number - chunk->key) * sizeof(Item));
}

// Visits only the items in written bytes, so a chunk that claims a huge count costs no more time.
template <class Item, class Visit>
void Recording::forEachWritten(const Chunk& chunk, Visit visit) const {
  std::array<Item, 4 * kKiB / sizeof(Item)> batch;
  const Range whole = Range::sized(chunk.items, chunk.count * sizeof(Item));
  uint64_t next = 0;
  for (const Range part : written_& RangeSet({whole})) {
    next = std::max(next, (part.start - whole.start) / sizeof(Item));
    const uint64_t end = (part.end - whole.start + sizeof(Item) - 1) / sizeof(Item);
    while (next < end) {
      const auto items = std::span<Item>(batch).first(std::min(batch.size(), end - next));
      bytes_->read(whole.start + next * sizeof(Item), std::as_writable_bytes(items));
      for (const Item& each : items) visit(next++, each);
    }
  }
}

Recording::Recording(std::unique_ptr<const Memory> bytes, std::vector<Range> written,
                     const std::string& name)
    : bytes_(std::move(bytes)), written_(std::move(written)) {
  header_ = read<MemwalkRecording>({}).value_or(header_);
  if (header_.magic != MEMWALK_RECORDING_MAGIC) throw Error("{} is cut short or damaged.", name);
  if (header_.version > MEMWALK_RECORDING_VERSION)
    throw Error("{} is from a newer memwalk. Upgrade to read it.", name);
  if (!hasHistory()) {
    std::ranges::fill(header_.laterTables, 0);
    header_.sampleBytes = 0;
  }
  if ((header_.wordBytes != sizeof(uint32_t) && header_.wordBytes != sizeof(uint64_t)) ||
      header_.version == 0 || header_.sampleBytes > MEMWALK_MOST_SAMPLE_BYTES)
    throw Error("{} is damaged.", name);
  for (int table = 0; table < MEMWALK_TABLES; ++table) readChunks(static_cast<MemwalkTable>(table));
  for (const Chunk& chunk : tables_[MEMWALK_BLOCKS]) {
    if (shifts_.empty() || shifts_.back() != chunk.shift) shifts_.push_back(chunk.shift);
  }
}

void Recording::readChunks(MemwalkTable table) {
  std::vector<Chunk>& chunks = tables_.at(table);
  const bool ofBlocks = table == MEMWALK_BLOCKS;
  Address limit = kAllAddresses.end;
  const uint64_t itemBytes =
      table == MEMWALK_TALLIES && !hasHistory() ? sizeof(FirstTally) : kItemBytes.at(table);
  for (Address at{*memwalkNewestChunk(&header_, table)}; at;) {
    const MemwalkChunk chunk = read<MemwalkChunk>(at).value_or(MemwalkChunk{.next = UINT64_MAX});
    const Range whole = Range::sized(at, sizeof chunk + chunk.count * itemBytes);
    if (chunk.next >= at.value || whole.end > limit || (ofBlocks && chunk.shift > kLargestShift)) {
      isDamaged_ = true;
      break;
    }
    isDamaged_ = isDamaged_ || !read<std::byte>(whole.end - 1);
    chunks.push_back({ofBlocks ? ~chunk.key : chunk.key, chunk.count, ofBlocks ? chunk.shift : 0,
                      at + sizeof chunk});
    limit = std::exchange(at, {chunk.next});
  }
  std::ranges::sort(chunks, {}, [](const Chunk& each) { return std::pair(each.shift, each.key); });
}

std::optional<Recording::Record> Recording::decodeCell(const Chunk& chunk, uint64_t position,
                                                       uint64_t cell) const {
  const uint32_t stack = takeBits(cell, MEMWALK_CELL_STACK_BITS);
  if (stack == 0) return std::nullopt;
  const Address address{chunk.key + (position << chunk.shift) +
                        kEighthBytes * takeBits(cell, MEMWALK_CELL_EIGHTH_BITS)};
  uint64_t size = takeBits(cell, MEMWALK_CELL_SIZE_BITS);
  if (size == MEMWALK_CELL_LARGE) {
    size = read<uint64_t>(chunk.items + (position + 1) * kCellBytes).value_or(0) >>
           MEMWALK_CELL_STACK_BITS;
  }
  return Record{address, size, stack, takeBits(cell, MEMWALK_CELL_TIME_BITS)};
}

std::optional<Recording::Record> Recording::blockAt(Address address) const {
  for (const unsigned shift : shifts_) {
    const Chunk* chunk = chunkBefore(tables_[MEMWALK_BLOCKS], shift, address.value);
    const uint64_t position = chunk != nullptr ? (address.value - chunk->key) >> shift : 0;
    if (chunk == nullptr || position >= chunk->count) continue;
    const uint64_t cell = read<uint64_t>(chunk->items + position * kCellBytes).value_or(0);
    const std::optional<Record> record = decodeCell(*chunk, position, cell);
    if (record && record->address == address) return record;
  }
  return std::nullopt;
}

std::optional<Recording::FreedRecord> Recording::freedBlockAt(Address address) const {
  // A block that is not in a sample may have had the address since.
  if (header().sampleBytes != 0) return std::nullopt;
  std::optional<FreedRecord> found;
  for (const unsigned shift : shifts_) {
    const Chunk* chunk = chunkBefore(tables_[MEMWALK_BLOCKS], shift, address.value);
    const uint64_t position = chunk != nullptr ? (address.value - chunk->key) >> shift : 0;
    if (chunk == nullptr || position >= chunk->count) continue;
    const Address place = chunk->items + position * kCellBytes;
    uint64_t cell = read<uint64_t>(place).value_or(0);
    if (!isOfFreedBlock(cell)) continue;
    cell >>= MEMWALK_CELL_STACK_BITS;
    const uint64_t offset = kEighthBytes * takeBits(cell, MEMWALK_CELL_EIGHTH_BITS);
    if (chunk->key + (position << shift) + offset != address.value) continue;
    if (found) return std::nullopt;  // nothing says which of two is the later
    uint64_t next = read<uint64_t>(place + kCellBytes).value_or(0);
    const bool hasSize = !isOfFreedBlock(next) && takeBits(next, MEMWALK_CELL_STACK_BITS) == 0;
    found = {takeBits(cell, MEMWALK_FREED_STACK_BITS), takeBits(cell, MEMWALK_FREED_SITE_BITS),
             hasSize ? next : 0};
  }
  return found;
}

void Recording::forEachBlock(const std::function<void(const Record&)>& visit) const {
  for (const Chunk& chunk : tables_[MEMWALK_BLOCKS]) {
    forEachWritten<uint64_t>(chunk, [&](uint64_t position, uint64_t cell) {
      if (const std::optional<Record> record = decodeCell(chunk, position, cell)) visit(*record);
    });
  }
}

std::vector<Recording::Record> Recording::mappings() const {
  std::vector<Record> records;
  for (const Chunk& chunk : tables_[MEMWALK_MAPPINGS]) {
    forEachWritten<MemwalkRecordedMapping>(chunk, [&](uint64_t /*position*/, const auto& each) {
      if (each.stack != 0)
        records.push_back({{~each.invertedStart}, each.bytes, each.stack, each.time});
    });
  }
  return records;
}

double Recording::weightOf(uint64_t requested) const {
  if (requested == 0) return 1;
  return static_cast<double>(memwalkWeightOf(requested, sampleBytes()).bytes) /
         static_cast<double>(requested);
}

uint64_t Recording::callsIn(uint64_t count) const {
  return sampleBytes() == 0 ? count : (count + MEMWALK_WEIGHT_UNIT / 2) / MEMWALK_WEIGHT_UNIT;
}

std::map<uint32_t, Recording::Totals> Recording::totals() const {
  std::map<uint32_t, Totals> byStack;
  for (const Chunk& chunk : tables_[MEMWALK_TALLIES]) {
    const auto add = [&](uint64_t position, const MemwalkRecordedTally& tally) {
      const uint64_t peak =
          (tally.peakNumber == header_.peakNumber ? tally.atPeak : tally.live).bytes;
      if (tally.allocated.blocks == 0 && peak == 0 && tally.live.bytes == 0) return;
      Totals& sum = byStack[static_cast<uint32_t>(chunk.key + position)];
      sum.allocated += {tally.allocated.blocks, tally.allocated.bytes};
      sum.peakBytes += peak;
      sum.liveBytes += tally.live.bytes;
      if (countsTemporary()) sum.temporary = sum.temporary.value_or(0) + tally.temporary;
    };
    if (hasHistory()) {
      forEachWritten<MemwalkRecordedTally>(chunk, add);
    } else {
      forEachWritten<FirstTally>(chunk, [&](uint64_t position, const FirstTally& tally) {
        add(position, {tally.allocated, tally.live, tally.atPeak, tally.peakNumber});
      });
    }
  }
  for (auto& [stack, sum] : byStack) {
    // One thread's frees may be counted before another's allocations.
    if (sum.peakBytes > sum.allocated.bytes) sum.peakBytes = 0;
    if (sum.liveBytes > sum.allocated.bytes) sum.liveBytes = 0;
    if (sampleBytes() != 0 && !isOfMappings(stack))
      sum.allocated.blocks = callsIn(sum.allocated.blocks);
  }
  return byStack;
}

std::map<uint64_t, uint64_t> Recording::callsBySize() const {
  std::map<uint64_t, uint64_t> calls;
  for (const Chunk& chunk : tables_[MEMWALK_SIZES]) {
    forEachWritten<uint64_t>(chunk, [&](uint64_t position, uint64_t count) {
      if (count != 0 && position < MEMWALK_RECORDED_SIZE_CLASSES - 1)
        calls[uint64_t{2} << position] += count;
    });
  }
  for (auto& [upTo, count] : calls) count = callsIn(count);
  return calls;
}

std::vector<MemwalkRecordedMoment> Recording::moments() const {
  std::vector<MemwalkRecordedMoment> moments;
  for (uint64_t number = 1; number <= MEMWALK_RECORDED_MOMENTS; ++number) {
    if (const auto moment = item<MemwalkRecordedMoment>(MEMWALK_MOMENTS, number))
      moments.push_back(*moment);
  }
  return moments;
}

std::optional<MemwalkRecordedStack> Recording::stack(uint32_t number) const {
  const auto whole = item<MemwalkRecordedStack>(MEMWALK_STACKS, number);
  if (!whole || whole->end != MEMWALK_STACK_PYTHON) return whole;
  const auto node = item<MemwalkRecordedNode>(MEMWALK_NODES, whole->node);
  auto native = node ? item<MemwalkRecordedStack>(MEMWALK_STACKS, node->site) : std::nullopt;
  if (native) native->time = whole->time;
  return native;
}

bool Recording::isOfMappings(uint32_t number) const {
  const unsigned call =
      item<MemwalkRecordedStack>(MEMWALK_STACKS, number).value_or(MemwalkRecordedStack()).call;
  return call == MEMWALK_CALL_MMAP || call == MEMWALK_CALL_MREMAP;
}

std::vector<MemwalkRecordedPythonLine> Recording::pythonLinesOf(uint32_t number) const {
  const auto whole = item<MemwalkRecordedStack>(MEMWALK_STACKS, number);
  if (!whole || whole->end != MEMWALK_STACK_PYTHON) return {};
  const auto node = item<MemwalkRecordedNode>(MEMWALK_NODES, whole->node);
  std::vector<MemwalkRecordedPythonLine> lines;
  for (const uint32_t site : sitesOf({.node = node ? node->caller : 0})) {
    if (const auto line = item<MemwalkRecordedPythonLine>(MEMWALK_PYTHON_LINES, site))
      lines.push_back(*line);
  }
  return lines;
}

std::vector<uint32_t> Recording::sitesOf(const MemwalkRecordedStack& stack) const {
  std::vector<uint32_t> sites;
  for (uint32_t number = stack.node; number != 0 && sites.size() < MEMWALK_RECORDED_DEPTH;) {
    const auto node = item<MemwalkRecordedNode>(MEMWALK_NODES, number);
    if (!node || node->caller >= number) break;
    sites.push_back(node->site);
    number = node->caller;
  }
  return sites;
}

std::optional<MemwalkRecordedSite> Recording::site(uint32_t number) const {
  return item<MemwalkRecordedSite>(MEMWALK_SITES, number);
}

std::optional<MemwalkRecordedModule> Recording::module(uint32_t number) const {
  return item<MemwalkRecordedModule>(MEMWALK_MODULES, number);
}

}  // namespace memwalk
