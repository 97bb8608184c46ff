#include "cli/inquiry.hpp"

#include <cerrno>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/progress_line.hpp"
#include "cli/saved_report.hpp"
#include "cli/subject_options.hpp"
#include "report/secrets.hpp"

namespace memwalk::cli {
namespace {

TargetSpec specOf(const Invocation& invocation) {
  if (invocation.command && invocation.target) {
    throw UsageError("give either the target '{}' or a command after --, not both.",
                     *invocation.target);
  }
  if (invocation.command && invocation.command->empty())
    throw UsageError("a command must follow --.");
  if (invocation.command) return CommandSpec{*invocation.command};
  if (invocation.target) return resolveTarget(*invocation.target);
  throw UsageError(
      "name a target: a pid, a process name, a core file, or -- and a command. See "
      "memwalk --help.");
}

}  // namespace

void volunteerForOomKiller() { std::ofstream("/proc/self/oom_score_adj") << 1000; }

std::vector<Option> Inquiry::options(std::vector<Option> own, const Option& destination) {
  for (Option& option : Output::options(destination)) own.push_back(std::move(option));
  own.insert(
      own.end(),
      {
          {"--fork", "",
           "Pause for milliseconds only, by making the process clone itself. While the clone "
           "lives, each page that the process writes is copied, and huge pages are split. If "
           "memwalk is killed, a zombie may remain"},
          {"--max-pause", "TIME",
           "Hold no thread for longer than this, retries included: 250ms, 5s. The default is 1s "
           "for "
           "the one screen, and 2s for other verbs"},
          {.name = "--plugin",
           .valueName = "FILE.so",
           .help = "Load a reader for another allocator. It runs inside memwalk, with its rights. "
                   "May be repeated",
           .repeats = true},
          {"--recording", "FILE",
           "The file that memwalk run -o wrote, if it has moved since the core was made"},
          {"--sysroot", "DIR", "Look here for the files that a core names"},
          {"--tmpdir", "DIR",
           "Where an unpacked core, or a copy too big for memory, goes. Not a tmpfs"},
          {"--read-swapped", "",
           "Read a process even if much of it is swapped out. That brings it back into RAM, "
           "and lengthens the pause"},
      });
  return own;
}

Inquiry::Inquiry(const Invocation& invocation, const std::string& destination)
    : invocation_(invocation), output_(invocation, destination) {
  subjectOptions = subjectOptionsOf(invocation);
  spec_ = specOf(invocation);
  if (subjectOptions.pause.fork && !std::holds_alternative<ProcessSpec>(spec_)) {
    throw UsageError(
        "--fork shortens the pause of a running process, and this target is none. Leave it out.");
  }
  const auto* process = std::get_if<ProcessSpec>(&spec_);
  if (process != nullptr && invocation.verb != DiffReport::kCommand)
    output_.expectPid(process->pid);
}

std::string Inquiry::words() const {
  std::string plugins;
  for (const std::string& path : invocation_.values("--plugin"))
    plugins += fmt::format("--plugin {} ", shellQuoted(path));
  return plugins + wordsFor(spec_);
}

std::optional<Report> Inquiry::run(
    const std::function<Report(const std::shared_ptr<const Subject>&)>& answer) {
  if (std::holds_alternative<ProcessSpec>(spec_)) volunteerForOomKiller();
  try {
    Report report = [&] {
      if (const auto* saved = std::get_if<SavedReportSpec>(&spec_)) {
        Report loaded = loadReportFor(invocation_.verb, saved->path);
        if (const auto option = unmetOption ? unmetOption(loaded) : std::nullopt) {
          throw Error("{0} was saved without {1}. Run memwalk {2} {1} on the target again.",
                      saved->path, *option, invocation_.verb);
        }
        return loaded;
      }
      const ProgressLine progress;
      return answer(examine(spec_, subjectOptions, commandStatus_));
    }();
    // A saved report is shown as it is, but a new file is as any other report.
    const bool isOnlyShown =
        std::holds_alternative<SavedReportSpec>(spec_) && invocation_.text("--output", "-") == "-";
    if (!invocation_.has("--show-contents") && !isOnlyShown) hideArguments(report);
    if (!finish || finish(report)) output_.write(report);
    return report;
  } catch (const Error& error) {
    if (!commandStatus_) throw;
    complain(error.what());
    return std::nullopt;
  }
}

}  // namespace memwalk::cli
