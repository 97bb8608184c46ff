#include "base/stack.hpp"

#include "base/error.hpp"

namespace memwalk {

Stack::Stack(const std::vector<Frame>& frames) {
  if (!frames.empty()) *this = FramePool().makeStack(frames);
}

std::vector<Frame> Stack::frames() const {
  std::vector<Frame> frames;
  frames.reserve(count_);
  for (uint32_t position = first_; position < first_ + count_; ++position)
    frames.push_back(storage_->frames[storage_->numbers[position]]);
  return frames;
}

Stack FramePool::makeStack(std::span<const Frame> frames) {
  MEMWALK_CHECK(storage_->numbers.size() + frames.size() <= UINT32_MAX);
  Stack stack;
  stack.storage_ = storage_;
  stack.first_ = static_cast<uint32_t>(storage_->numbers.size());
  stack.count_ = static_cast<uint32_t>(frames.size());
  for (const Frame& frame : frames) {
    const auto [known, isNew] = numbers_.try_emplace(frame, storage_->frames.size());
    if (isNew) storage_->frames.push_back(frame);
    storage_->numbers.push_back(known->second);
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
