#pragma once

#include "explore/view.hpp"

namespace memwalk::explore {

inline constexpr const char* kMainKeys =
    "? keys  l in  h out  / filter  s sort  c contents  r refresh  w save  q quit";

View viewHelp();

}  // namespace memwalk::explore
