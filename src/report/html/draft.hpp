#pragma once

#include <functional>

#include "report/html/parts.hpp"
#include "report/text/page.hpp"

namespace memwalk::html {

// A page that starts as the text report, so that it cannot say less. Each table of the text is a
// section, named by its caption. A verb then adds pictures, and replaces the tables that a page can
// show better.
class Draft {
 public:
  Draft(const RowLimit& limit, const std::function<void(text::Page&)>& write);

  Page page;
  std::string conclusion;  // as the text has it; the headline is this with a capital

  void add(Part part) { page.parts.push_back(std::move(part)); }
  void add(Draft more);
  // These three add at the end if no section has that title. `replace` keeps the old section's
  // explanation.
  void replace(std::string_view title, Part part);
  void addBefore(std::string_view title, Part part);
  void addAtTopOf(std::string_view title, Part picture);
  // Removes that section. An empty part if there is none.
  Part take(std::string_view title);
  // Moves the first card after that section to just before it, so that it needs no scrolling.
  void raiseCardAbove(std::string_view title);

  // With the notes on the report itself at the end.
  Page finish() &&;

 private:
  class Writer;

  std::vector<Part>::iterator find(std::string_view title);

  std::vector<Part> footnotes_;
};

}  // namespace memwalk::html
