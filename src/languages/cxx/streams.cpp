#include "languages/cxx/streams.hpp"

#include <bit>
#include <unordered_set>

namespace memwalk::cxx {
namespace {

constexpr std::string_view kListOfStreams = "_IO_list_all";

// Positions of words in a FILE.
constexpr size_t kChainWord = 13;
size_t lockWordFor(unsigned wordBytes) { return wordBytes == 8 ? 17 : 18; }

std::optional<Block> blockStartingAt(Address address, const BlockIndex& index) {
  const std::optional<Block> block = index.find(address);
  return block && block->range.start == address ? block : std::nullopt;
}

// As a program exits, glibc moves each stream's buffer to another member.
std::optional<Block> bufferOf(Address stream, const Memory& memory, const BlockIndex& index) {
  constexpr uint64_t kBufferWord = 7;
  const uint64_t word = memory.wordBytes();
  const std::optional<Block> buffer =
      blockStartingAt(memory.pointer(stream + kBufferWord * word), index);
  return buffer ? buffer
                : blockStartingAt(memory.pointer(stream + (word == 8 ? 22 : 24) * word), index);
}

}  // namespace

StreamFinder::StreamFinder(const Program& program, const BlockIndex& index, TypeTable& table,
                           TypeProposals& proposals)
    : program_(program),
      index_(index),
      wordBytes_(program.memory.wordBytes()),
      proposals_(proposals),
      file_(table.numberOf({Type::Kind::LinkedNode, "FILE"})),
      buffer_(table.numberOf({Type::Kind::Internal, "FILE buffer"})),
      directory_(table.numberOf({Type::Kind::Class, "DIR", true})) {
  const Module* const libc = program.findModule(kListOfStreams);
  for (const char* name : {"_IO_2_1_stdin_", "_IO_2_1_stdout_", "_IO_2_1_stderr_"}) {
    if (const auto stream = libc != nullptr ? libc->exported(name) : std::nullopt)
      standardStreams_.push_back(stream->start);
  }
}

TypeNumber StreamFinder::examine(const Block& block, const Words& words) {
  if (block.bytes >= kDirectoryBuffer) {
    // A descriptor and a lock, then the buffer's size, how much is in it, and how much was read.
    constexpr uint64_t kLargestHeader = 64;
    const size_t first = sizeof(uint64_t) / wordBytes_;
    const uint64_t room = words[first];
    const bool isDirectory = words[0] - 1 < kMiB && std::has_single_bit(room) &&
                             block.bytes - room - 1 < kLargestHeader && words[first + 1] <= room &&
                             words[first + 2] <= words[first + 1];
    return isDirectory ? directory_ : 0;
  }
  // Its lock is allocated with it.
  if (!block.range.contains(words.pointer(lockWordFor(wordBytes_)))) return 0;
  proposeBuffer(block.range.start, block.number);
  return file_;
}

void StreamFinder::proposeBuffer(Address stream, uint64_t holder) {
  if (const std::optional<Block> buffer = bufferOf(stream, program_.memory, index_))
    proposals_.propose(buffer->number, {TypeProposals::kHighestRank, holder, buffer_});
}

void StreamFinder::readRoot(Range memory, uint64_t holder) {
  for (const Address stream : standardStreams_) {
    if (memory.contains(stream)) proposeBuffer(stream, holder);
  }
}

Tally countOpenStreams(const Program& program, const BlockIndex& index) {
  const Module* const libc = program.findModule(kListOfStreams);
  if (libc == nullptr) return {};
  const Memory& memory = program.memory;
  const uint64_t word = memory.wordBytes();
  Tally streams;
  Address stream = memory.pointer(libc->exported(kListOfStreams)->start);
  for (std::unordered_set<uint64_t> seen; stream && seen.insert(stream.value).second;) {
    if (const std::optional<Block> block = blockStartingAt(stream, index)) {
      const std::optional<Block> buffer = bufferOf(stream, memory, index);
      streams.add(block->bytes + (buffer ? buffer->bytes : 0));
    }
    stream = memory.pointer(stream + kChainWord * word);
  }
  return stream ? Tally() : streams;  // a list that does not end has a loop
}

}  // namespace memwalk::cxx
