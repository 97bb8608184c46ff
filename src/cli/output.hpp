#pragma once

#include "cli/report_file.hpp"
#include "cli/verb.hpp"
#include "report/formats.hpp"

namespace memwalk::cli {

// Where a report goes, and in what form.
class Output {
 public:
  // A verb whose -o names another product has --report in its place.
  static std::vector<Option> options(const Option& destination);
  static Option usualDestination();
  // Has the help and completions of --format name those that can show the verb's reports.
  static void describeFormats(Verb& verb);

  // Checks now all that can be checked, so that no process is paused for a report that has nowhere
  // to go. An existing file is not touched until write(). `command` is the report's, if it is not
  // the verb.
  Output(const Invocation& invocation, const std::string& destination,
         std::string_view command = "");

  // The same check for a name with %p, once the pid is known.
  void expectPid(uint64_t pid) const;

  Format::Need need() const { return format_->need; }

  // Shows the first lines of the one screen at once, where a person may be waiting for them.
  void open(const OverviewReport& report);

  // Throws UsageError if it is a saved report of a kind that the format cannot show.
  void write(const Report& report) const;
  // One of a series. It replaces the last on a terminal, and else follows it: in JSON, as one line.
  void writeNext(const Report& report);

 private:
  ReportFile fileFor(uint64_t pid, bool withContents) const;

  std::string path_;
  bool force_;
  bool showsContents_;
  bool toStandardError_;
  const Format* format_;
  Presentation presentation_;
  bool hasWritten_ = false;
  std::optional<ReportFile> series_;
};

// The value of `option`, checked to be a file, and not the one that `reportOption` names.
std::string productPath(const Invocation& invocation, const std::string& option,
                        const std::string& reportOption, std::string_view product,
                        std::string_view example);
std::string snapshotPath(const Invocation& invocation, const std::string& option,
                         const std::string& reportOption);

// Replaces each %p.
std::string withPid(std::string path, uint64_t pid);

// Writes "memwalk: " and `message` as one line of stderr.
void complain(std::string_view message);

}  // namespace memwalk::cli
