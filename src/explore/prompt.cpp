#include "explore/prompt.hpp"

namespace memwalk::explore {

Prompt::Outcome Prompt::edit(Key pressed) {
  if (pressed == key::kEnter) return Outcome::Accepted;
  if (pressed == key::kEscape || pressed == key::control('u')) {
    typed.clear();
  } else if (pressed == key::kBackspace) {
    while (!typed.empty() && (typed.back() & 0xc0) == 0x80) typed.pop_back();  // the rest of UTF-8
    if (!typed.empty()) typed.pop_back();
  } else if (pressed >= ' ' && pressed <= UINT8_MAX) {
    typed += static_cast<char>(pressed);
  }
  if (onChange) onChange(typed);
  return pressed == key::kEscape ? Outcome::Dismissed : Outcome::Typing;
}

}  // namespace memwalk::explore
