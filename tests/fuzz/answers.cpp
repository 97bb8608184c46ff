#include "answers.hpp"

#include <sstream>

#include "base/text.hpp"
#include "questions/leaks/leak_formats.hpp"
#include "questions/leaks/suppressions.hpp"
#include "questions/registry.hpp"
#include "report/json.hpp"

namespace memwalk::fuzz {
namespace {

std::string writtenBy(const Format& format, const Report& report) {
  std::ostringstream out;
  report.write(format, {.listRegions = true}, out);
  return std::move(out).str();
}

// A refusal would be a fault here, so it must not pass for one of the input.
void checkReadsBack(const Format& format, const std::string& written) {
  try {
    if (&format == &kJson) readAnyReport(written, "our JSON");
    if (&format == &kSuppressions) parseSuppressions(written, "our suppressions");
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

}  // namespace

Report readAnyReport(std::string_view text, const std::string& name) {
  static const std::vector<const ReportType*> kTypes = cli::reportTypesOf(cli::allVerbs());
  return readJson(text, name, kTypes);
}

void checkText(const Report& report) {
  const std::string text = writtenBy(kText, report);
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = takeUntil(rest, '\n');
    if (printable(line) != line) throw std::logic_error("not escaped: " + printable(line));
  }
}

void checkFormats(const Report& report) {
  checkText(report);
  for (const ReportType::Writer& writer : report.type().writers) {
    const Format& format = *writer.format;
    if (&format == &kText) continue;
    unlessRefused([&] { checkReadsBack(format, writtenBy(format, report)); });
  }
}

}  // namespace memwalk::fuzz
