#pragma once

#include <string_view>

namespace memwalk::postgres {

// What to change if the contexts with this path of names hold too much.
std::string_view remedyFor(std::string_view path);

}  // namespace memwalk::postgres
