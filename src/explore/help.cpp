#include "explore/help.hpp"

#include "base/text.hpp"

namespace memwalk::explore {

View viewHelp() {
  std::string_view rest =
      R"(  j k, Down Up          move; PgDn PgUp or Space b by a page; g G to the ends
  l, Right, Enter       go into the row
  h, Left, Backspace    go back
  1 to 8, Tab           change the view; its number again goes to its top
  /                     filter the rows; Esc clears the filter
  s, S                  sort by the next column; reverse the order
  i                     show the text and the selected row in full
  a                     go to an address, a type or a global
  c                     show or hide contents, which may be secrets
  r                     pause the process again, and show what grew
  w                     save a snapshot, or the page if the name ends in .html
  Esc                   cancel what is taking long
  q, Ctrl-C             quit; Ctrl-Z suspends, and Ctrl-L redraws

  held        its own bytes, and all whose best path from a root goes by it
  [*]         any element of a container, or any node of a list or a tree
  type?       a guess, from the shape of the blocks
  held by     the pointer to a block that is on its best path
  referrer    any other pointer to it)";
  View view{.place = "Keys"};
  while (!rest.empty()) view.text.push_back({std::string(takeUntil(rest, '\n'))});
  return view;
}

}  // namespace memwalk::explore
