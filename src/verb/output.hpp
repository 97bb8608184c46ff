#pragma once

#include "report/formats.hpp"
#include "verb/report_file.hpp"
#include "verb/verb.hpp"

namespace memwalk::cli {

// Where a report goes, and in what form.
class Output {
 public:
  // A verb whose -o names another product has --report in its place.
  static std::vector<Option> options(const Option& destination);
  static Option usualDestination();
  // Has the help and completions of --format name those that can show the verb's reports.
  static void describeFormats(Verb& verb, ReportTypes allTypes);

  // Checks now all that can be checked, so that no process is paused for a report that has nowhere
  // to go. An existing file is not touched until write(). `type` is the report's, if it is not the
  // verb's usual one.
  Output(const Invocation& invocation, const std::string& destination,
         const ReportType* type = nullptr);

  // The same check for a name with %p, once the pid is known.
  void expectPid(uint64_t pid) const;

  Format::Need need() const { return format_->need; }
  Presentation& presentation() { return presentation_; }

  // Shows the first lines of the overview at once, where a person may be waiting for them.
  void writeOpening(const std::function<void(text::Page&)>& write, uint64_t residentBytes);

  // Throws UsageError if it is a saved report of a kind that the format cannot show.
  void write(const Report& report) const;
  // For a report whose text is bare lines for other tools. Its warnings go to standard error.
  void writeLines(const Report& report) const;
  // One of a series. It replaces the last on a terminal, and else follows it: in JSON, as one line.
  void writeNext(const Report& report);

 private:
  ReportFile fileFor(uint64_t pid, bool withContents) const;

  ReportTypes reportTypes_;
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
std::string withPid(std::string_view path, uint64_t pid);

// Writes "memwalk: " and `message` as one line of stderr.
void complain(std::string_view message);
// Says that memwalk has run out of memory, and allocates none to do so.
void complainOfMemory();

}  // namespace memwalk::cli
