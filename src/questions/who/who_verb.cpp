#include "questions/who/who_verb.hpp"

#include "base/error.hpp"
#include "base/lines.hpp"
#include "base/text.hpp"
#include "questions/who/who_question.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

// A class may be named Face or Dead, so without 0x an address has to begin with a digit.
std::variant<Address, std::string> addressOrType(const std::string& word) {
  const std::optional<uint64_t> address = parseHex(word);
  if (address && std::isdigit(static_cast<unsigned char>(word.front())) != 0)
    return Address{*address};
  if (lowercase(word).starts_with("0x")) throw UsageError("'{}' is not an address.", word);
  return word;
}

// Digits alone are decimal, unless only their reading as hexadecimal is mapped.
void preferDecimal(const std::string& word, const Target& target, WhoQuestion& question) {
  const std::optional<uint64_t> decimal = parseNumber(word);
  if (!decimal) return;
  const auto* asHex = std::get_if<Address>(&question.about);
  if (target.regionAt({*decimal}) != nullptr || asHex == nullptr ||
      target.regionAt(*asHex) == nullptr)
    question.about = Address{*decimal};
}

int runWho(const Invocation& given) {
  Invocation invocation = given;
  if (invocation.command && invocation.operands.empty() && invocation.target)
    invocation.operands.push_back(*std::exchange(invocation.target, std::nullopt));
  VerbContext context(invocation);
  const bool isSaved = std::holds_alternative<SavedReportSpec>(context.spec());
  const std::string word = invocation.operands.empty() ? "" : invocation.operands.front();
  if (word.empty() != isSaved) {
    throw UsageError(
        "{}", isSaved ? "a saved report holds no blocks. Name a process or a core."
                      : "name an address, a type or a global, as in: memwalk who 4121 0x55d0c2a4");
  }
  WhoQuestion question{addressOrType(word), invocation.text("--jit-log"),
                       invocation.has("--show-contents")};
  return context.answer([&](const auto& analysis) {
    preferDecimal(word, analysis->target(), question);
    return question.answer(*analysis);
  });
}

}  // namespace

Verb whoVerb() {
  return {
      .name = "who",
      .summary = "What is at an address, and what keeps it alive",
      .examples =
          "  memwalk who 4121 0x55d0c2a4e2c0    a block, a free block, a stack, a global...\n"
          "  memwalk who core.4121 Session      what holds the blocks of a type\n"
          "  memwalk who 4121 app.SESSIONS      what a global or a path holds\n",
      .options = targetOptions({
          contentsOption(),
          {"--jit-log", "FILE", "Name JIT code by this log, jitdump or perf map"},
      }),
      .run = runWho,
      .usage = "TARGET ADDRESS|NAME",
      .moreOperands = 1,
      .reports = {&WhoReport::reportType()},
  };
}

}  // namespace memwalk::cli
