#include "analysis/crash/failed_call.hpp"

#include <csignal>
#include <set>

#include "analysis/crash/bad_address.hpp"
#include "analysis/crash/suspects.hpp"
#include "debuginfo/symbolizer.hpp"
#include "debuginfo/unwinder.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

constexpr std::string_view kFree = "free";
constexpr std::string_view kRealloc = "realloc";

// Without the prefixes of an allocator's aliases and inner functions.
std::string_view plainName(std::string_view name) {
  for (const std::string_view prefix : {"__GI_", "__libc_", "_int_", "__", "je_", "tc_", "mi_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name == "cfree" ? kFree : name;
}

// free and realloc jump to these, and so leave no frame of their own.
bool isHelperOfFree(std::string_view name) {
  return std::ranges::any_of(
      std::array{"malloc_printerr", "tcache_", "munmap_chunk", "free_chunk", "free_merge_chunk"},
      [&](const char* prefix) { return name.starts_with(prefix); });
}

class CallSearch {
 public:
  CallSearch(const Analysis& analysis, const std::optional<AbortMessage>& message)
      : analysis_(analysis),
        target_(analysis.target()),
        message_(message),
        reason_(message ? message->reason : std::nullopt) {
    constexpr size_t kMostFrames = 24;  // room for a signal handler above the call
    size_t seen = 0;
    frames_ = analysis.unwinder().frames(
        target_.threads.front(), [&](const FrameState& /*frame*/) { return ++seen < kMostFrames; });
  }

  std::optional<FailedCallReport> run() && {
    if (const std::optional<Address> pointer = pointerThatMuslRefused()) return report(*pointer);
    if (!findByNames() && !findByMessage()) return std::nullopt;
    while (caller_ < frames_.size() && isInPreloadedLibrary(target_, frames_[caller_].code))
      ++caller_;
    std::optional<Address> pointer = readFromCall();
    if (!pointer && message_ && reason_ && reason_ <= AbortReason::InvalidPointer)
      pointer = message_->pointer;
    if (!pointer) pointer = findFreedInRegisters();
    if (!pointer) pointer = findInvalidInRegisters();
    if (!pointer) pointer = findByFault();
    return pointer ? std::optional(report(*pointer)) : std::nullopt;
  }

 private:
  FailedCallReport report(Address pointer) const {
    return {std::string(function_), describePointer(analysis_, pointer)};
  }
  std::string nameOf(const FrameState& frame) const {
    const Frame named = analysis_.symbolizer().framesAt(frame.code).back();
    return std::string(plainName(named.function.value_or("")));
  }
  bool isOfLibc(const FrameState& frame) const {
    const Region* region = target_.regionAt(frame.code);
    // i386 makes its system calls through the vDSO.
    return region != nullptr && (region->isOfLibc() || region->range.contains(target_.vdso));
  }

  // The outermost of them is the one that the program called.
  bool findByNames() {
    for (size_t i = 0; i < frames_.size(); ++i) {
      const std::string name = nameOf(frames_[i]);
      if (name != kFree && name != kRealloc) continue;
      function_ = name == kFree ? kFree : kRealloc;
      caller_ = i + 1;
    }
    return caller_ != 0;
  }

  bool findByMessage() {
    if (!message_) return false;
    const auto has = [&](const char* word) {
      return message_->text.find(word) != std::string::npos;
    };
    if (has("realloc()") || has("mremap_chunk()")) {
      function_ = kRealloc;
    } else if (!has("free()") && !has("double free") && !has("munmap_chunk()")) {
      return false;
    }
    const size_t outside = std::ranges::find_if_not(
                               frames_, [&](const FrameState& frame) { return isOfLibc(frame); }) -
                           frames_.begin();
    // If the program called some other function of libc's, that had other arguments.
    const std::string entry = outside != 0 ? nameOf(frames_[outside - 1]) : "";
    caller_ = outside != 0 && (entry.empty() || isHelperOfFree(entry)) ? outside : frames_.size();
    return true;
  }

  // musl's free has no frame tables. It checks its argument in a small function, which traps at
  // once on a pointer that is not aligned, and soon after on the header that marks a freed block.
  std::optional<Address> pointerThatMuslRefused() const {
    constexpr uint64_t kHalt = 0xf4;
    constexpr uint64_t kFreedHeader = 0xff00;
    const Thread& thread = target_.threads.front();
    const Address pointer = firstRegister();
    if (target_.fatalSignal != SIGSEGV || frames_.empty() || !isOfLibc(frames_.front()) ||
        std::ranges::count(analysis_.heap().zones, "musl", &Zone::allocator) == 0)
      return std::nullopt;
    const bool isRefused = pointer.isAligned(16)
                               ? target_.image->integer(pointer - 4, 4) == kFreedHeader
                               : target_.image->integer(thread.programCounter(), 1) == kHalt;
    return isRefused ? std::optional(pointer) : std::nullopt;
  }

  // Where a function's first argument is, on x86-64 and arm64.
  Address firstRegister() const { return {target_.threads.front().syscallArguments().front()}; }

  // free faults on the header of a block that has been unmapped.
  std::optional<Address> findByFault() const {
    const Address pointer = firstRegister();
    const bool fits = target_.signalOrigin && target_.signalOrigin->isFromKernel() &&
                      target_.signalOrigin->address + target_.arch->wordBytes == pointer;
    return fits ? std::optional(pointer) : std::nullopt;
  }

  std::optional<Address> readFromCall() const {
    const auto read = target_.arch->code.firstArgument;
    if (caller_ >= frames_.size() || read == nullptr) return std::nullopt;
    const FrameState& caller = frames_[caller_];
    const Address pointer{read(caller.code + 1, caller.registers, *target_.image).value_or(0)};
    // A library's function may have passed another pointer on.
    const bool contradicts = reason_ == AbortReason::DoubleFree && !isFreed(pointer);
    return pointer && !contradicts ? std::optional(pointer) : std::nullopt;
  }

  bool isFreed(Address block) const {
    return freeBlockAt(analysis_, block) != nullptr ||
           std::ranges::count(analysis_.heap().damage.kept(), block, &Damage::suspect) != 0;
  }

  // The frames from the one that aborted up to free's own.
  std::span<const FrameState> innerFrames() const {
    constexpr size_t kUsualDepth = 7;
    return std::span(frames_).first(
        caller_ < frames_.size() ? caller_ : std::min(frames_.size(), kUsualDepth));
  }

  // What those frames have put in the registers that calls preserve.
  std::set<uint64_t> valuesSetIn(std::span<const FrameState> frames) const {
    std::set<uint64_t> values;
    for (const FrameState& frame : frames)
      values.insert(frame.preserved.begin(), frame.preserved.end());
    if (caller_ >= frames_.size()) return values;
    for (const uint64_t callers : frames_[caller_].preserved) values.erase(callers);
    return values;
  }

  // The function that prints the message is variadic, so it has saved some scratch registers too.
  std::set<uint64_t> wordsSavedOnStack() const {
    constexpr uint64_t kSavedWords = 16;
    const uint64_t word = target_.arch->wordBytes;
    std::set<uint64_t> values;
    for (const FrameState& frame : innerFrames()) {
      for (uint64_t slot = 1; slot <= kSavedWords && frame.callersStackPointer; ++slot) {
        const Address place = frame.callersStackPointer - slot * word;
        if (place >= frame.stackPointer) values.insert(target_.image->word(place));
      }
    }
    return values;
  }

  std::optional<Address> findFreedInRegisters() const {
    const bool isProved = reason_ == AbortReason::DoubleFree;
    if (!isProved && (reason_ != AbortReason::DoubleFreeOrHeader || analysis_.heap().walkBroke))
      return std::nullopt;
    std::set<Address> blocks = freedBlocksAmong(valuesSetIn(innerFrames()));
    if (blocks.empty() && isProved) blocks = freedBlocksAmong(wordsSavedOnStack());
    return blocks.size() == 1 ? std::optional(*blocks.begin()) : std::nullopt;
  }

  // realloc keeps both the pointer and its chunk.
  std::optional<Address> findInvalidInRegisters() const {
    if (reason_ != AbortReason::InvalidPointer || caller_ >= frames_.size()) return std::nullopt;
    const std::set<uint64_t> values = valuesSetIn(innerFrames().last(1));
    std::set<Address> pointers;
    for (const uint64_t chunk : values) {
      const Address pointer{chunk + 2 * uint64_t{target_.arch->wordBytes}};
      if (values.contains(pointer.value) && target_.regionAt(pointer) != nullptr)
        pointers.insert(pointer);
    }
    return pointers.size() == 1 ? std::optional(*pointers.begin()) : std::nullopt;
  }

  // A block that has merged with the free one before it still has its header, which says so.
  bool startsChunk(Address block, Range free) const {
    const uint64_t word = target_.arch->wordBytes;
    return block == free.start ||
           (reason_ != AbortReason::DoubleFree && target_.image->word(block - word) % 2 == 0 &&
            target_.image->word(block - 2 * word) == block - free.start);
  }

  bool isOnListOfMessage(const FreeBlock& free) const {
    const std::string& list =
        analysis_.heapWithFreeBlocks().zones[free.zone].freeLists[free.list].name;
    const bool isQuickList = list == "tcache" || list == "fast";
    return reason_ == AbortReason::DoubleFree
               ? isQuickList && message_->text.find(list) != std::string::npos
               : !isQuickList;
  }

  std::set<Address> freedBlocksAmong(const std::set<uint64_t>& values) const {
    std::set<Address> blocks;
    for (const uint64_t value : values) {
      for (const Address block :
           {Address{value}, Address{value} + 2 * uint64_t{target_.arch->wordBytes}}) {
        const FreeBlock* free = freeBlockAt(analysis_, block);
        if (free != nullptr && startsChunk(block, free->range) && isOnListOfMessage(*free))
          blocks.insert(block);
      }
    }
    return blocks;
  }

  const Analysis& analysis_;
  const Target& target_;
  const std::optional<AbortMessage>& message_;
  std::optional<AbortReason> reason_;
  std::vector<FrameState> frames_;
  std::string_view function_ = kFree;
  size_t caller_ = 0;  // the frame that made the call; past the last if it is not known
};

}  // namespace

std::optional<FailedCallReport> findFailedCall(const Analysis& analysis,
                                               const std::optional<AbortMessage>& message) {
  if (!analysis.target().hasCrashed()) return std::nullopt;
  return CallSearch(analysis, message).run();
}

}  // namespace memwalk
