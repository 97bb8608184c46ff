#include "target/core/unpack.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/units.hpp"
#include "target/core/core_limits.hpp"
#include "target/core/decoder.hpp"
#include "target/elf_view.hpp"
#include "target/scratch_file.hpp"
#include "target/sparse_file.hpp"

namespace memwalk {
namespace {

// How much is worth unpacking of a file that begins with `head`.
uint64_t expectedBytes(Bytes head) {
  // `head` holds a table of up to this many segments whole. A longer one may go on past it.
  constexpr size_t kMostInHead = 16000;
  constexpr uint64_t kTrailer = 4 * kMiB;  // gcore adds a table of sections at the end
  if (!ElfView::hasMagic(head)) return 0;
  const std::optional<ElfView> elf = ElfView::parse(head);
  if (!elf || elf->segments.size() > kMostInHead) return kMostUnpackedBytes;
  uint64_t end = 0;
  for (const ElfView::Segment& segment : elf->segments) {
    if (segment.fileBytes != 0)
      end = std::max(end, Range::sized({segment.fileOffset}, segment.fileBytes).end.value);
  }
  if (end > kMostUnpackedBytes) {
    throw Error(
        "the core claims to unpack to {}, and memwalk's limit is {}. It is probably damaged; if "
        "not, unpack it yourself.",
        formatBytes(end), formatBytes(kMostUnpackedBytes));
  }
  return end + kTrailer;
}

// The disk may be the one that a service depends on.
void requireSpareRoom(const File& file) {
  constexpr uint64_t kLeftFree = 64 * kMiB;
  struct statvfs disk {};
  if (fstatvfs(file.descriptor(), &disk) == 0 && disk.f_blocks != 0 &&
      disk.f_bavail * disk.f_frsize < kLeftFree)
    failScratchWrite(ENOSPC);
}

}  // namespace

std::optional<File> unpackIfCompressed(const File& file, const std::string& scratchDirectory,
                                       Caveats& caveats) {
  std::vector<std::byte> inputBuffer(256 * kKiB);
  uint64_t consumed = file.readAt(0, std::span(inputBuffer).first(kElfHeadBytes));
  Bytes input(inputBuffer.data(), consumed);
  const std::unique_ptr<Decoder> decoder = Decoder::forMagic(input);
  if (!decoder) return std::nullopt;

  Progress::begin("unpacking the core");
  File unpacked = createScratchFile(scratchDirectory);
  std::vector<std::byte> outputBuffer(kMiB);
  uint64_t written = 0;
  uint64_t expected = 0;
  auto state = Decoder::State::MidFrame;
  for (bool more = true; more && written <= expected;) {
    std::span<std::byte> room = outputBuffer;
    while (more && !room.empty()) {
      if (input.empty()) {
        input = Bytes(inputBuffer).first(file.readAt(consumed, inputBuffer));
        consumed += input.size();
      }
      const size_t before = input.size() + room.size();
      const Decoder::State reached = decoder->decode(input, room);
      const bool advanced = input.size() + room.size() < before;
      if (advanced || reached == Decoder::State::Damaged) state = reached;
      more = advanced && state != Decoder::State::Damaged;
    }
    const Bytes output = Bytes(outputBuffer).first(outputBuffer.size() - room.size());
    if (written == 0) expected = expectedBytes(output);
    requireSpareRoom(unpacked);
    if (!writeSparsely(unpacked, written, output)) failScratchWrite(errno);
    written += output.size();
  }
  if (ftruncate(unpacked.descriptor(), static_cast<off_t>(written)) != 0) failScratchWrite(errno);

  if (written > expected) {
    caveats.incomplete("The compressed core goes on past the end that its header gives.");
  } else if (state != Decoder::State::BetweenFrames) {
    caveats.incomplete(fmt::format("The compressed core is {} after {} of its contents.",
                                   state == Decoder::State::Damaged ? "damaged" : "cut short",
                                   formatBytes(written)));
  }
  return unpacked;
}

}  // namespace memwalk
