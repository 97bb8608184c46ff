#pragma once

#include <functional>
#include <string>

#include "explore/terminal/terminal.hpp"

namespace memwalk::explore {

// A line that is typed at the bottom of the screen.
struct Prompt {
  enum class Outcome { Typing, Accepted, Dismissed };

  std::string label;
  std::string typed;
  std::function<void(const std::string&)> onAccept;
  // If set, it also sees each change, and an empty line if the prompt is dismissed.
  std::function<void(const std::string&)> onChange;

  Outcome edit(Key pressed);
};

}  // namespace memwalk::explore
