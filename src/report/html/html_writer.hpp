#pragma once

#include <functional>
#include <iosfwd>

#include "report/formats.hpp"
#include "report/html/parts.hpp"

namespace memwalk {

// Writes one file that loads nothing. `makePage` is called again, with a lower limit, while the
// page is too large.
void writeHtml(const std::function<html::Page(html::RowLimit&)>& makePage, std::string_view command,
               const Presentation& presentation, std::ostream& out);

}  // namespace memwalk
