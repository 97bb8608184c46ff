#pragma once

#include "explore/view.hpp"

namespace memwalk::explore {

inline constexpr const char* kMainKeys =
    "? keys  hjkl move  / filter  s sort  r look again  w save  c contents  q quit";

View viewHelp();

}  // namespace memwalk::explore
