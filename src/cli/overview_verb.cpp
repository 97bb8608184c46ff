#include "cli/inquiry.hpp"
#include "inspect/overview_question.hpp"
#include "inspect/pictures.hpp"
#include "target/live/exec_retry.hpp"

namespace memwalk::cli {
namespace {

constexpr auto kUsualLongestPause = std::chrono::seconds(1);

int answerInFull(Inquiry& inquiry) {
  const std::string name = inquiry.words();
  return inquiry.runForStatus([&](const auto& subject) {
    OverviewReport report = answerOverview(*subject, name);
    if (inquiry.output().need() == Format::Need::Pictures) report.pictures = makePictures(*subject);
    return report;
  });
}

// What /proc says is an answer too, if a better one would take too long a pause.
int answerForProcess(pid_t pid, bool quick, Inquiry& inquiry) {
  Target outline;
  retryAcrossExec(pid, [&] {
    outline = outlineProcess(pid, Detail::Smaps);
    addLimits(requireLivingThread(pid), outline);
    if (inquiry.subjectOptions.pause.fork && !quick) requireForkable(outline);
  });
  OverviewReport report = answerOverviewFromOutside(outline, inquiry.words());
  if (!quick) {
    inquiry.output().open(report);
    try {
      return answerInFull(inquiry);
    } catch (const PauseTooLong& reason) {
      report.complete = false;
      report.warnings.push_back(fmt::format("The heap was not walked: {}", reason.what()));
      report.pauseNanoseconds = reason.paused().count();
    }
  }
  inquiry.output().write(report);
  return 0;
}

int runOverview(const Invocation& invocation) {
  Inquiry inquiry(invocation);
  SubjectOptions& options = inquiry.subjectOptions;
  options.copy.detail = Detail::Smaps;
  if (!invocation.has("--max-pause")) options.pause.longest = kUsualLongestPause;
  if (const auto* process = std::get_if<ProcessSpec>(&inquiry.spec())) {
    return answerForProcess(process->pid, invocation.has("--quick"), inquiry);
  }
  if (invocation.has("--quick"))
    throw UsageError(
        "--quick spares a running process its pause, and this target is none. Leave it out.");
  return answerInFull(inquiry);
}

}  // namespace

Verb overviewVerb() {
  return {
      .name = "overview",
      .summary = "Where the memory is, and what to do next. The default",
      .examples =
          "  memwalk 4121                  one screen, from a pause of at most a second\n"
          "  memwalk 4121 --quick          only what /proc tells, with no pause\n"
          "  memwalk nginx --max-pause 5s  for a process too large to copy in a second\n",
      .options = Inquiry::options({
          {"--quick", "", "Do not pause the process or walk its heap"},
          {"--show-contents", "",
           "Repeat a command's arguments in what to do next. They may be secrets"},
      }),
      .run = runOverview,
  };
}

}  // namespace memwalk::cli
