#pragma once

#include <memory>

#include "report/formats.hpp"
#include "report/text/layout.hpp"

namespace memwalk::text {

// Lays a report out in 80 columns, and makes all text printable on the way.
std::unique_ptr<Layout> makeTerminalLayout(const Presentation& presentation, std::ostream& out);

}  // namespace memwalk::text
