#pragma once

#include "report/html/page.hpp"
#include "report/text/layout.hpp"

namespace memwalk::html {

// A table of the text report, as one that can be sorted and filtered. One that has no figures is a
// stack.
Part partOfTable(const text::Table& table);
// The title of its last column of text that has one, with a capital.
std::string captionOf(const text::Table& table);

}  // namespace memwalk::html
