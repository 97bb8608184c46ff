// Each allocator's walk over a damaged heap. The input is a Choice of a real snapshot, and then
// the Patches to make to its memory.
#include <algorithm>
#include <filesystem>

#include "answers.hpp"
#include "fuzzers.hpp"
#include "heap_questions.hpp"
#include "target/core/core_file.hpp"

namespace memwalk::fuzz {
namespace {

struct Choice {
  uint8_t snapshot;
  uint8_t question;
};

struct Patch {
  enum class Action : uint8_t { Set, Flip, Add, SetByte, Copy, PointAt, PointNearby, Swap, Count };

  uint8_t place;
  uint8_t step;  // zeros are reached from the words beside them
  uint8_t action;
  uint8_t otherPlace;
  uint32_t word;
  uint64_t operand;
};

// A snapshot whose memory can be changed.
class PatchedHeap {
 public:
  explicit PatchedHeap(const std::string& path) {
    *target_ = openCore(path, {});
    copyImage();
    analyse();
    MEMWALK_CHECK(analysis_->heap().index.size() != 0 && analysis_->heap().caveats.complete);
    findWords();
  }

  void examine(size_t question) {
    analyse();
    unlessRefused([&] { askOfHeap(analysis_, question); });
  }

  void apply(const Patch& patch) {
    constexpr std::array kSteps = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, -1, -1, 2, -2, 3, 4};
    const unsigned width = image().wordBytes();
    const Address at = wordIn(patch.place, patch.word) +
                       static_cast<int64_t>(kSteps.at(patch.step % kSteps.size())) * width;
    const Address other = wordIn(patch.otherPlace, patch.operand);
    const uint64_t old = image().word(at);
    const int64_t small = static_cast<int16_t>(patch.operand);
    const unsigned shift = patch.otherPlace % width * 8;
    using enum Patch::Action;
    switch (static_cast<Patch::Action>(patch.action % static_cast<int>(Count))) {
      case Set: return write(at, patch.operand);
      case Flip: return write(at, old ^ uint64_t{1} << patch.operand % (width * 8));
      case Add: return write(at, old + (static_cast<uint64_t>(small) << shift));
      case SetByte:
        return write(at, (old & ~(uint64_t{0xff} << shift)) | (patch.operand & 0xff) << shift);
      case Copy: return write(at, image().word(other));
      case PointAt: return write(at, linkTo(other, at, patch));
      case PointNearby: return write(at, linkTo(at - patch.operand % 16 * width, at, patch));
      default: write(at, image().word(other)); return write(other, old);
    }
  }

  void undo() {
    for (; !undo_.empty(); undo_.pop_back())
      std::memcpy(undo_.back().first, &undo_.back().second, image().wordBytes());
  }

 private:
  enum Place { kBookkeeping, kZones, kOtherData, kFiles, kPlaces };

  void analyse() {
    analysis_ = std::make_shared<Analysis>(target_, WalkOptions{.listFreeBlocks = true});
    walkAndCheck(*analysis_);
  }

  const Image& image() const { return target_->image.value(); }

  // Each extent gets a block of its own, so that AddressSanitizer sees a read beyond it.
  void copyImage() {
    Image::Parts parts{.gaps = image().gaps()};
    parts.addUntouched(target_->regions);
    for (const Extent& extent : image().extentsIn(kAllAddresses)) {
      const Bytes bytes = extent.bytes(extent.range);
      copies_.emplace_back(bytes.begin(), bytes.end());
      parts.extents.push_back({extent.range, copies_.back().data(), extent.fromFile});
    }
    const unsigned wordBytes = image().wordBytes();
    target_->image.emplace(wordBytes, std::move(parts));
  }

  // The programs clear their blocks, so what is not zero is mostly structure.
  void findWords() {
    const RangeSet bookkeeping = analysis_->heap().bookkeeping();
    const RangeSet claimed = analysis_->heap().claimed();
    for (const Extent& extent : image().extentsIn(kAllAddresses)) {
      // Of a file, only its start has tables. The rest is code.
      if (extent.fromFile && target_->regionAt(extent.range.start)->fileOffset != 0) continue;
      forEachWord(extent.bytes(extent.range), image().wordBytes(), [&](size_t at, uint64_t word) {
        if (word == 0) return;
        const Range range = Range::sized(extent.range.start + at, 1);
        const Place place = extent.fromFile               ? kFiles
                            : bookkeeping.contains(range) ? kBookkeeping
                            : claimed.contains(range)     ? kZones
                                                          : kOtherData;
        words_.at(place).push_back(range.start);
      });
    }
  }

  Address wordIn(uint8_t choice, uint64_t number) const {
    constexpr std::array kOdds = {kBookkeeping, kBookkeeping, kBookkeeping, kZones,
                                  kZones,       kOtherData,   kOtherData,   kFiles};
    const std::vector<Address>& chosen = words_.at(kOdds.at(choice % kOdds.size()));
    const std::vector<Address>& words = chosen.empty() ? words_[kOtherData] : chosen;
    return words.at(number % words.size());
  }

  // Half of them as glibc disguises its links.
  static uint64_t linkTo(Address target, Address from, const Patch& patch) {
    return (patch.action & 0x80) != 0 ? target.value ^ from.value >> 12 : target.value;
  }

  void write(Address at, uint64_t value) {
    const unsigned width = image().wordBytes();
    const Bytes word = image().view(Range::sized(at, width));
    if (word.size() != width) return;
    auto* const place = const_cast<std::byte*>(word.data());  // it lies in copies_
    undo_.emplace_back(place, loadWord(place, width));
    std::memcpy(place, &value, width);
  }

  std::vector<std::vector<std::byte>> copies_;
  std::shared_ptr<Target> target_ = std::make_shared<Target>();
  std::shared_ptr<const Analysis> analysis_;
  std::array<std::vector<Address>, kPlaces> words_;
  std::vector<std::pair<std::byte*, uint64_t>> undo_;
};

std::vector<PatchedHeap> heaps;

}  // namespace

void loadHeaps(const std::string& directory) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory))
    paths.push_back(entry.path());
  std::sort(paths.begin(), paths.end());
  for (const std::string& path : paths) heaps.emplace_back(path);
}

void fuzzHeap(Bytes input) {
  MEMWALK_CHECK(!heaps.empty());
  if (input.size() < sizeof(Choice)) return;
  const auto choice = load<Choice>(input.data());
  PatchedHeap& patched = heaps[choice.snapshot % heaps.size()];
  patched.undo();
  for (size_t at = sizeof choice; at + sizeof(Patch) <= input.size(); at += sizeof(Patch))
    patched.apply(load<Patch>(&input[at]));
  patched.examine(choice.question);
}

}  // namespace memwalk::fuzz
