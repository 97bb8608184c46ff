#include "report/exports/profile.hpp"

#include <fmt/core.h>

namespace memwalk {

Profile heaviestFirst(Profile profile, size_t top) {
  std::ranges::stable_sort(profile.stacks, std::greater(),
                           [](const WeightedStack& stack) { return stack.inUse.bytes; });
  profile.stacks.resize(std::min(profile.stacks.size(), top));
  return profile;
}

Frame frameNamed(std::string name, bool guessed) {
  return {.function = std::move(name) + (guessed ? "?" : "")};
}

std::string nameOfFrame(const Frame& frame) {
  if (frame.function) return *frame.function;
  return frame.module ? fmt::format("{}+{}", *frame.module, hex(frame.offset.value_or(0)))
                      : hex(frame.address);
}

}  // namespace memwalk
