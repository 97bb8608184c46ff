#include "questions/diff/diff_report.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/page.hpp"

namespace memwalk {

std::string labelOfGroup(const std::string& key, bool guessed, std::string_view by) {
  const std::optional<uint64_t> size = by == "size" ? parseNumber(key) : std::nullopt;
  return size ? formatCount(*size) + " B" : text::labelled(key, guessed);
}

}  // namespace memwalk
