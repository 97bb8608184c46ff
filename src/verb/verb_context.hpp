#pragma once

#include <functional>

#include "analysis/examine.hpp"
#include "verb/output.hpp"
#include "verb/verb.hpp"

namespace memwalk::cli {

// `own`, then the options for output, then those that every verb with a TARGET takes.
std::vector<Option> targetOptions(std::vector<Option> own,
                                  const Option& destination = Output::usualDestination());
Option contentsOption();
Option dontDumpOption();

// If memory runs out while we hold a copy of the target, the kernel should kill us and not the
// target. A command would inherit the setting, so this is only for attaching.
void volunteerForOomKiller();

// The target, the analysis options and the output that one command line names.
class VerbContext {
 public:
  using Question = std::function<Report(const std::shared_ptr<const Analysis>&)>;
  using ServiceQuestion = std::function<Report(const ServiceSpec&)>;

  // `destination` is the option that says where the report goes.
  explicit VerbContext(const Invocation& invocation, const std::string& destination = "--output");

  const TargetSpec& spec() const { return spec_; }
  // The arguments that make another verb look at the same target, quoted for a shell.
  std::string targetArguments() const;
  bool showsContents() const { return invocation_.has("--show-contents"); }
  // A verb may change these until it calls answer() or ask().
  AnalysisOptions& options() { return options_; }
  Output& output() { return output_; }

  // Null unless the target is a saved report. Throws Error if that is another verb's.
  template <class Specific>
  const Specific* saved() {
    return loadSaved() ? saved_->as<Specific>() : nullptr;
  }
  // Throws the Error for a saved report that lacks what `option` asks for.
  [[noreturn]] void refuseSaved(const std::string& option) const;
  // Throws the UsageError for an option or a format that cannot apply to several processes.
  [[noreturn]] void refuseService(std::string_view what) const;

  // All that most verbs do: ask(), write(), and return the exit status.
  int answer(const Question& question, const ServiceQuestion& ofService = {});

  // The saved report, if the target is one. Otherwise it examines the target and asks `question`.
  // A verb that takes a service also gives `ofService`.
  Report ask(const Question& question, const ServiceQuestion& ofService = {});
  // Leaves a command's arguments out, unless --show-contents was given.
  void write(Report report);
  // Runs `steps`, which return an exit status. A command's own status comes first unless it is 0,
  // so an Error after the command has run is printed and gives `statusOfError`. Others are thrown
  // on.
  int exitStatusOf(const std::function<int()>& steps, int statusOfError = kNoAnswer);

 private:
  bool loadSaved();

  const Invocation& invocation_;
  Output output_;
  AnalysisOptions options_;
  TargetSpec spec_;
  std::optional<Report> saved_;
  std::optional<int> commandStatus_;
};

}  // namespace memwalk::cli
