#pragma once

#include <functional>

#include "cli/output.hpp"
#include "cli/verb.hpp"
#include "inspect/subject.hpp"

namespace memwalk::cli {

inline constexpr int kNoAnswer = 1;
inline constexpr int kUsageError = 2;
inline constexpr int kUnchecked = 125;

// If memory runs out while we hold a copy of the target, it is we who should die.
// A command would inherit this, so it is only for attaching.
void volunteerForOomKiller();

// What every verb does that asks one question of a TARGET.
class Inquiry {
 public:
  // `own`, then the options that they all take.
  static std::vector<Option> options(std::vector<Option> own,
                                     const Option& destination = Output::usualDestination());

  static Option contentsOption() {
    return {"--show-contents", "", "Show a sample of the blocks' bytes, which may be secrets"};
  }

  static Option dontDumpOption() {
    return {"--include-dontdump", "",
            "Also save the memory that the program marked MADV_DONTDUMP, where it may keep keys"};
  }

  // `destination` is the option that says where the report goes.
  explicit Inquiry(const Invocation& invocation, const std::string& destination = "--output");

  const TargetSpec& spec() const { return spec_; }
  // What has another verb look at the same thing, ready for a shell.
  std::string words() const;
  Output& output() { return output_; }

  // Examines the target, has `answer` make the report, and writes it. Gives no report if a command
  // ran but could not be examined; other trouble is thrown.
  std::optional<Report> run(
      const std::function<Report(const std::shared_ptr<const Subject>&)>& answer);

  // For a verb whose status says only whether there was an answer.
  int runForStatus(const std::function<Report(const std::shared_ptr<const Subject>&)>& answer) {
    const bool answered = run(answer).has_value();
    return exitStatus(answered ? 0 : kNoAnswer);
  }

  // The command's status if that is not 0, and else `ours`.
  int exitStatus(int ours) const {
    return commandStatus_.value_or(0) != 0 ? *commandStatus_ : ours;
  }

  SubjectOptions subjectOptions;
  // The option, if any, that asks for something which a saved report lacks.
  std::function<std::optional<std::string>(const Report&)> unmetOption;
  // The last word on a report, saved or new. It returns whether the report is to be written.
  std::function<bool(Report&)> finish;

 private:
  const Invocation& invocation_;
  Output output_;
  TargetSpec spec_;
  std::optional<int> commandStatus_;
};

}  // namespace memwalk::cli
