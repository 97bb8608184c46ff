#include "allocators/musl/state.hpp"

#include <elf.h>

#include "allocators/musl/layout.hpp"
#include "target/musl_threads.hpp"

namespace memwalk::musl {
namespace {

// `bytes` are those at `start`.
std::optional<State> findStateIn(Bytes bytes, Address start, const Memory& memory) {
  for (size_t at = start.alignedUp(kWordBytes) - start;
       at + Context::kSignatureBytes <= bytes.size(); at += kWordBytes) {
    if (load<uint32_t>(&bytes[at + Context::kInitialised]) != 1) continue;
    const State state{Range::sized(start + at, Context::kBytes),
                      load<uint64_t>(&bytes[at + Context::kSecret])};
    const auto isArea = [&](uint64_t offset) {
      const Address area{load<uint64_t>(&bytes[at + offset])};
      return area && area.isAligned(kMapUnitBytes) && state.isInMetaArea(area, memory);
    };
    if (isArea(Context::kFirstArea) || isArea(Context::kLastArea)) return state;
  }
  return std::nullopt;
}

// The C library is linked last, so its variables are at the end, unless the linker was told better.
std::optional<State> searchEnd(Range data, const Memory& memory) {
  constexpr uint64_t kMostSearched = 64 * kKiB;
  std::vector<std::byte> bytes(std::min(data.size(), kMostSearched));
  const Address start = data.end - bytes.size();
  memory.read(start, bytes);
  return findStateIn(bytes, start, memory);
}

std::optional<State> searchAll(Range data, const Image& image) {
  for (const Extent& extent : image.extentsIn(data)) {
    const Address start = std::max(data.start, extent.range.start);
    if (const auto state = findStateIn(extent.bytes(data), start, image)) return state;
  }
  return std::nullopt;
}

bool hasSizeClasses(const Image& image, const Module& libc) {
  const std::string_view table = asText(std::as_bytes(std::span(kClassUnits)));
  for (const ElfView::Segment& segment : libc.segments) {
    if (segment.type != PT_LOAD || (segment.flags & PF_W) != 0) continue;
    for (const Extent& extent : image.extentsIn(segment.range)) {
      if (asText(extent.bytes(segment.range)).find(table) != std::string_view::npos) return true;
    }
  }
  return false;
}

}  // namespace

bool State::isInMetaArea(Address address, const Memory& memory) const {
  const Address area = address.alignedDown(kMapUnitBytes);
  return secret != 0 && memory.word(area + MetaArea::kSecret) == secret &&
         memory.integer(area + MetaArea::kCount, kIntBytes) == MetaArea::kCapacity;
}

const Module* findLibc(const Program& program) {
  const Address loader = program.target.loader;
  for (const Module& module : program.modules) {
    if (loader ? module.range().contains(loader) : module.isMain) return &module;
  }
  return nullptr;
}

std::optional<State> findState(const Program& program, const Module& libc) {
  const std::optional<Image>& image = program.target.image;
  const bool isWorthMore = image && hasMuslThreads(program.target, *image);
  for (const Range data : libc.data()) {
    std::optional<State> state = searchEnd(data, program.memory);
    if (!state && isWorthMore) state = searchAll(data, *image);
    if (state) return state;
  }
  return std::nullopt;
}

// Whatever the layout, the first call makes a meta area just after a guard page, and marks it with
// the second half of the kernel's random bytes.
bool isUnused(const Target& target, const Module& libc) {
  const Image& image = target.image.value();
  if (!hasMuslThreads(target, image) || !hasSizeClasses(image, libc)) return false;
  const uint64_t secret = image.word(target.initialStack + kWordBytes);
  return secret != 0 &&
         std::none_of(target.regions.begin(), target.regions.end(), [&](const Region& region) {
           return image.word(region.range.start) == secret;
         });
}

}  // namespace memwalk::musl
