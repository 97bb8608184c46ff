#include <ostream>
#include <span>

#include "base/text.hpp"
#include "report/exports/profile.hpp"

namespace memwalk {

void writeFoldedLine(std::span<const std::string> innermostFirst, uint64_t weight,
                     std::ostream& out) {
  for (auto frame = innermostFirst.rbegin(); frame != innermostFirst.rend(); ++frame) {
    std::string name = printable(*frame);
    std::replace(name.begin(), name.end(), ';', ':');  // the format has no escapes
    out << (frame == innermostFirst.rbegin() ? "" : ";") << name;
  }
  // A name that ends in a number would be taken for the first weight of two.
  const std::string_view leaf =
      innermostFirst.empty() ? "" : std::string_view(innermostFirst.front());
  if (parseNumber(leaf.substr(leaf.rfind(' ') + 1))) out << '_';
  out << ' ' << weight << '\n';
}

void writeFolded(const Profile& profile, std::ostream& out) {
  for (const WeightedStack& stack : profile.stacks) {
    std::vector<std::string> names;
    std::ranges::transform(stack.stack.frames(), std::back_inserter(names), nameOfFrame);
    if (stack.inUse.bytes != 0) writeFoldedLine(names, stack.inUse.bytes, out);
  }
}

}  // namespace memwalk
