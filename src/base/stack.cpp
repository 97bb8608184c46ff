#include "base/stack.hpp"

#include <numeric>

namespace memwalk {

Stack::Stack(std::vector<Frame> frames) : numbers_(frames.size()) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
  pool_ = std::make_shared<std::vector<Frame>>(std::move(frames));
}

std::vector<Frame> Stack::frames() const {
  std::vector<Frame> frames;
  frames.reserve(numbers_.size());
  for (const uint32_t number : numbers_) frames.push_back((*pool_)[number]);
  return frames;
}

Stack FramePool::makeStack(std::span<const Frame> frames) {
  Stack stack;
  stack.pool_ = frames_;
  stack.numbers_.reserve(frames.size());
  for (const Frame& frame : frames) {
    const auto [known, isNew] = numbers_.try_emplace(frame, frames_->size());
    if (isNew) frames_->push_back(frame);
    stack.numbers_.push_back(known->second);
  }
  return stack;
}

// A line of Python has no address.
size_t FramePool::Hash::operator()(const Frame& frame) const {
  const size_t place =
      frame.address ? frame.address.value : std::hash<std::optional<std::string>>()(frame.function);
  return place + frame.line.value_or(0);
}

}  // namespace memwalk
