#pragma once

#include <atomic>

namespace memwalk {

// The name of the long step that is under way. Another thread polls it and prints it, so that a
// blocked terminal can never hold up a stopped target.
class Progress {
 public:
  // `step` is a string literal, or null while nothing should be shown.
  static void begin(const char* step) { current_.store(step, std::memory_order_relaxed); }
  static const char* step() { return current_.load(std::memory_order_relaxed); }

 private:
  static inline std::atomic<const char*> current_ = nullptr;
};

}  // namespace memwalk
