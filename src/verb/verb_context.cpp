#include "verb/verb_context.hpp"

#include <fstream>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/text/process_text.hpp"
#include "verb/analysis_options.hpp"
#include "verb/output.hpp"
#include "verb/progress_line.hpp"
#include "verb/saved_report.hpp"

namespace memwalk::cli {
namespace {

ProcessSpec onlyProcessOf(const ServiceSpec& service, const Verb& verb) {
  constexpr size_t kMostListed = 20;
  std::vector<uint64_t> pids;
  for (const Member& member : findMembers(service.selectors).running) pids.push_back(member.pid);
  if (pids.size() == 1) return {static_cast<pid_t>(pids.front())};
  if (pids.empty()) throw Error("{} has no running process.", service.words);
  throw Error(
      "{0} needs one process, and {1} has {2}: {3}. Give one pid. To choose, run: memwalk {1}",
      verb.name, service.words, pids.size(), text::listPids(pids, kMostListed));
}

TargetSpec specOfWords(const Invocation& invocation, const std::string& target) {
  const Verb& verb = *invocation.verb;
  if (verb.takesManyWords() && !invocation.operands.empty()) {
    std::vector<std::string> words = invocation.operands;
    words.insert(words.begin(), target);
    return resolveService(words);
  }
  TargetSpec spec = resolveTarget(target);
  const auto* service = std::get_if<ServiceSpec>(&spec);
  return service != nullptr && !verb.takesService ? onlyProcessOf(*service, verb) : spec;
}

TargetSpec specOf(const Invocation& invocation) {
  if (invocation.command && invocation.target) {
    throw UsageError("give either the target '{}' or a command after --, not both.",
                     *invocation.target);
  }
  if (invocation.command && invocation.command->empty())
    throw UsageError("a command must follow --.");
  if (invocation.command) return CommandSpec{*invocation.command};
  if (invocation.target) return specOfWords(invocation, *invocation.target);
  throw UsageError(
      "name a target: a pid, a process name, a core file, or -- and a command. See "
      "memwalk --help.");
}

}  // namespace

void volunteerForOomKiller() { std::ofstream("/proc/self/oom_score_adj") << 1000; }

std::vector<Option> targetOptions(std::vector<Option> own, const Option& destination) {
  for (Option& option : Output::options(destination)) own.push_back(std::move(option));
  own.insert(
      own.end(),
      {
          {"--fork", "",
           "Pause for milliseconds only, by making the process clone itself. While the clone "
           "lives, each page that the process writes is copied, and huge pages are split. If "
           "memwalk is killed, a zombie may remain"},
          {"--max-pause", "TIME",
           "Pause the process for at most this long, retries included: 250ms, 5s. The default is "
           "1s for the overview, and 2s for other verbs"},
          {.name = "--plugin",
           .valueName = "FILE.so",
           .help =
               "Load a reader for another allocator. It runs inside memwalk, with its privileges. "
               "May be repeated",
           .repeats = true},
          {"--recording", "FILE",
           "The file that memwalk run -o wrote, if it has moved since the core was made"},
          {"--type-hints", "FILE",
           "What the void pointers in the program's structs point to: see docs/debug-info.md"},
          {"--sysroot", "DIR", "Look here for the files that a core names"},
          {"--tmpdir", "DIR",
           "Where an unpacked core, or a copy too big for memory, goes. Not a tmpfs"},
          {"--read-swapped", "",
           "Read a process even if much of it is swapped out. That brings it back into RAM, "
           "and lengthens the pause"},
      });
  return own;
}

Option contentsOption() {
  return {"--show-contents", "", "Show a sample of the blocks' bytes, which may be secrets"};
}

Option dontDumpOption() {
  return {"--include-dontdump", "",
          "Also save the memory that the program marked MADV_DONTDUMP, where it may keep keys"};
}

VerbContext::VerbContext(const Invocation& invocation, const std::string& destination)
    : invocation_(invocation),
      output_(invocation, destination),
      options_(analysisOptionsOf(invocation)),
      spec_(specOf(invocation)) {
  if (options_.pause.fork && !isRunning(spec_)) {
    throw UsageError(
        "--fork shortens the pause of a running process, and this target is none. Leave it out.");
  }
  if (std::holds_alternative<ServiceSpec>(spec_)) {
    if (invocation.has("--jit-log")) refuseService("--jit-log");
    if (invocation.has("--recording")) refuseService("--recording");
    output_.expectPid(0);
  }
  const auto* process = std::get_if<ProcessSpec>(&spec_);
  if (process != nullptr && invocation.verb->reports.front()->hasOneTarget)
    output_.expectPid(process->pid);
}

std::string VerbContext::targetArguments() const {
  std::string options;
  for (const std::string& path : invocation_.values("--plugin"))
    options += fmt::format("--plugin {} ", shellQuoted(path));
  for (const char* option : {"--recording", "--type-hints", "--sysroot"}) {
    if (invocation_.has(option))
      options += fmt::format("{} {} ", option, shellQuoted(invocation_.text(option)));
  }
  return options + wordsFor(spec_);
}

bool VerbContext::loadSaved() {
  const auto* file = std::get_if<SavedReportSpec>(&spec_);
  if (file != nullptr && !saved_) saved_ = loadReportFor(invocation_, file->path);
  return saved_.has_value();
}

void VerbContext::refuseSaved(const std::string& option) const {
  throw Error("{0} was saved without {1}. Run memwalk {2} {1} on the target again.",
              std::get<SavedReportSpec>(spec_).path, option, invocation_.verb->name);
}

void VerbContext::refuseService(std::string_view what) const {
  throw UsageError("{0} needs one process. Give one pid. To choose, run: memwalk {1}", what,
                   wordsFor(spec_));
}

int VerbContext::answer(const Question& question, const ServiceQuestion& ofService) {
  return exitStatusOf([&] {
    write(ask(question, ofService));
    return 0;
  });
}

Report VerbContext::ask(const Question& question, const ServiceQuestion& ofService) {
  if (loadSaved()) return *std::exchange(saved_, std::nullopt);
  if (isRunning(spec_)) volunteerForOomKiller();
  const ProgressLine progress;
  if (const auto* service = std::get_if<ServiceSpec>(&spec_)) return ofService(*service);
  return question(examine(spec_, options_, commandStatus_));
}

void VerbContext::write(Report report) {
  // A saved report that is only shown keeps its arguments. Written to a new file, it loses them.
  const bool isOnlyShown =
      std::holds_alternative<SavedReportSpec>(spec_) && invocation_.text("--output", "-") == "-";
  if (!invocation_.has("--show-contents") && !isOnlyShown) report.type().hideArguments(report);
  output_.write(report);
}

int VerbContext::exitStatusOf(const std::function<int()>& steps, int statusOfError) {
  int ours = statusOfError;
  try {
    ours = steps();
  } catch (const Error& error) {
    if (!commandStatus_) throw;
    complain(error.what());
  } catch (const std::bad_alloc&) {
    if (!commandStatus_) throw;
    complainOfMemory();
  }
  return commandStatus_.value_or(0) != 0 ? *commandStatus_ : ours;
}

}  // namespace memwalk::cli
