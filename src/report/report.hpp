#pragma once

#include <any>
#include <functional>
#include <iosfwd>
#include <span>
#include <vector>

#include "report/formats.hpp"
#include "report/header.hpp"

namespace memwalk {

namespace json {
class Sink;
class Source;
struct Shape;
}  // namespace json

// The report of any verb. It holds a struct that has a static reportType().
class Report {
 public:
  template <class Specific>
  requires requires { Specific::reportType(); }
  Report(Specific report) : type_(&Specific::reportType()), value_(std::move(report)) {}

  const ReportType& type() const { return *type_; }

  // Null if it is another verb's report.
  template <class Specific>
  const Specific* as() const {
    return std::any_cast<Specific>(&value_);
  }
  template <class Specific>
  Specific* as() {
    return std::any_cast<Specific>(&value_);
  }

  // Its type must have that format.
  void write(const Format& format, const Presentation& presentation, std::ostream& out) const;

 private:
  const ReportType* type_;
  std::any value_;
};

// What shared code can do with one verb's report without knowing its struct. makeReportType, in
// report_hooks.hpp, fills every member.
struct ReportType {
  struct Writer {
    const Format* format;
    std::function<void(const Report&, const Presentation&, std::ostream&)> write;
  };

  std::string_view command;
  bool hasOneTarget = false;  // its struct is a ReportHeader

  json::Shape (*shape)() = nullptr;
  void (*encode)(const Report&, json::Sink) = nullptr;
  Report (*decode)(json::Source) = nullptr;
  std::vector<Writer> writers;

  uint64_t (*pid)(const Report&) = nullptr;  // 0 if it is not about one known process
  std::function<std::vector<std::string>(const Report&)> warnings;
  std::function<bool(const Report&)> hasContents;
  std::function<void(Report&)> hideArguments;
  std::vector<const char*> textOpenings;
  std::vector<const char*> firstLines;

  bool has(const Format& format) const;
};

using ReportTypes = std::span<const ReportType* const>;

// Each format that any of `types` has, in the order in which they first appear.
std::vector<const Format*> formatsOf(ReportTypes types);

}  // namespace memwalk
