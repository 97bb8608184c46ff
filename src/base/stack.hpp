#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/frame.hpp"

namespace memwalk {

// A call stack, innermost first, as a report keeps it. A recording may have hundreds of thousands
// of stacks that are made of a few thousand frames, so a stack has only its frames' numbers.
class Stack {
 public:
  // In JSON, it is the list of its frames.
  using JsonForm = std::vector<Frame>;

  Stack() = default;
  // With frames of its own. Use a FramePool to make many.
  Stack(std::vector<Frame> frames);

  bool empty() const { return numbers_.empty(); }
  std::vector<Frame> frames() const;
  JsonForm jsonForm() const { return frames(); }

 private:
  friend class FramePool;

  std::shared_ptr<const std::vector<Frame>> pool_;
  std::vector<uint32_t> numbers_;
};

// Makes stacks that share their frames. They may outlive it.
class FramePool {
 public:
  Stack makeStack(std::span<const Frame> frames);

 private:
  struct Hash {
    size_t operator()(const Frame& frame) const;
  };

  std::shared_ptr<std::vector<Frame>> frames_ = std::make_shared<std::vector<Frame>>();
  std::unordered_map<Frame, uint32_t, Hash> numbers_;
};

}  // namespace memwalk
