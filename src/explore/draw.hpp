#pragma once

#include "explore/pane.hpp"
#include "explore/terminal/terminal.hpp"

namespace memwalk::explore {

struct TabLabel {
  std::string text;
  Style style;
};

// All that is on the screen, from the top down.
struct Screen {
  std::string title;
  std::string remark;  // at the title's right
  std::vector<TabLabel> tabs;
  std::string path;
  Pane* pane = nullptr;
  Paragraph status;
  bool isTyping = false;  // the status is a prompt
};

void draw(const Screen& screen, Terminal& terminal);

// The pane's text and its selected row, with nothing cut.
View describeInFull(const Pane& pane);

}  // namespace memwalk::explore
