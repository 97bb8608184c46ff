#include "analysis/crash/overrun.hpp"

namespace memwalk {
namespace {

bool isTextByte(uint64_t byte) {
  return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\t';
}

}  // namespace

bool isText(std::string_view bytes) {
  return !bytes.empty() &&
         std::ranges::all_of(bytes, [](unsigned char byte) { return isTextByte(byte); });
}

Range findRunAcross(const Image& image, Address end, Range bounds) {
  constexpr uint64_t kLeastBefore = 4;
  constexpr uint64_t kLongest = kMiB;
  const auto byteAt = [&](Address at) { return image.integer(at, 1).value_or(0); };
  const auto extend = [&](auto belongs) {
    Range run{end, end};
    while (run.start > bounds.start && end - run.start < kLongest && belongs(byteAt(run.start - 1)))
      run.start = run.start - 1;
    while (run.end < bounds.end && run.end - end < kLongest && belongs(byteAt(run.end)))
      run.end += 1;
    return end - run.start >= kLeastBefore ? run : Range{end, end};
  };
  // Memory is full of zeros that nobody wrote.
  const uint64_t last = byteAt(end - 1);
  Range run = last != 0 ? extend([&](uint64_t byte) { return byte == last; }) : Range{end, end};
  if (run.empty()) {
    run = extend(isTextByte);
    if (!run.empty() && run.end < bounds.end && byteAt(run.end) == 0) run.end += 1;
  }
  return run.end > end ? run : Range{end, end};
}

}  // namespace memwalk
