#include "report/report.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace memwalk {

void Report::write(const Format& format, const Presentation& presentation,
                   std::ostream& out) const {
  const auto writer = std::ranges::find(type_->writers, &format, &ReportType::Writer::format);
  MEMWALK_CHECK(writer != type_->writers.end());
  writer->write(*this, presentation, out);
}

bool ReportType::has(const Format& format) const {
  return std::ranges::count(writers, &format, &Writer::format) != 0;
}

std::vector<const Format*> formatsOf(ReportTypes types) {
  std::vector<const Format*> formats;
  for (const ReportType* type : types) {
    for (const ReportType::Writer& writer : type->writers) {
      if (std::ranges::count(formats, writer.format) == 0) formats.push_back(writer.format);
    }
  }
  return formats;
}

}  // namespace memwalk
