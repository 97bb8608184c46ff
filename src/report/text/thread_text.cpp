#include "report/text/thread_text.hpp"

#include <fmt/core.h>

#include <span>

#include "base/text.hpp"
#include "base/units.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualThreadFrames = 12;

std::vector<std::string> describeFrame(const Frame& frame) {
  if (!frame.module) return {hex(frame.address)};
  if (!frame.function)
    return {"?", fmt::format("{}+{}", *frame.module, hex(frame.offset.value_or(0)))};
  constexpr size_t kLongestName = 48;
  std::string name = replacedAll(*frame.function, {{"(anonymous namespace)::", ""}});
  if (name.size() > kLongestName) name = name.substr(0, name.find('(', 1));
  return {name, frame.file ? fmt::format("{}:{}", baseName(*frame.file), frame.line.value_or(0))
                           : *frame.module};
}

}  // namespace

void writeStack(uint64_t thread, const std::vector<Frame>& stack, Page& page) {
  Table table{{left(fmt::format("stack of thread {}", thread), 48), left("")}};
  for (const Frame& frame : std::span(stack).first(page.shown(stack.size(), kUsualThreadFrames)))
    table.rows.push_back(describeFrame(frame));
  if (table.rows.size() < stack.size()) table.rows.push_back({"and more"});
  page.table(table);
}

}  // namespace memwalk::text
