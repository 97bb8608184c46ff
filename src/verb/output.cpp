#include "verb/output.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <utility>

#include "analysis/target_spec.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "report/text/page.hpp"
#include "verb/file_extensions.hpp"

namespace memwalk::cli {
namespace {

namespace fs = std::filesystem;

const Format& chooseFormat(const Invocation& invocation, const std::string& path) {
  const std::string name = invocation.text("--format", invocation.has("--json") ? "json" : "");
  if (invocation.has("--json") && name != "json") {
    throw UsageError("--json and --format {} contradict each other. Give one.", name);
  }
  const std::vector<const Format*> formats = formatsOf(invocation.reportTypes);
  const auto named = std::ranges::find(formats, name, &Format::name);
  const Format& format = named != formats.end() ? **named : formatOfFile(path, formats);
  if (!format.isBinary) requireUncompressedName(path, "report");
  return format;
}

std::vector<std::string> namesOfFormats(ReportTypes types) {
  std::vector<std::string> names;
  for (const Format* format : formatsOf(types)) names.emplace_back(format->name);
  return names;
}

void requireShown(const Format& format, const ReportType& type) {
  if (type.has(format)) return;
  throw UsageError("this report cannot be shown in the {} format. It has {}.", format.name,
                   listed(namesOfFormats(std::array{&type})));
}

void requireNotTheTarget(const std::string& path, const Invocation& invocation) {
  std::error_code ignored;
  const std::string input = invocation.command && !invocation.command->empty()
                                ? invocation.command->front()
                                : invocation.target.value_or("");
  const auto isIt = [&](const std::string& other) { return fs::equivalent(path, other, ignored); };
  if (isIt(input) || std::any_of(invocation.operands.begin(), invocation.operands.end(), isIt)) {
    throw UsageError("-o {} would overwrite the target itself. Choose another name.", path);
  }
}

bool takesEscapes(int descriptor) {
  const char* const terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

bool wantsColour(int descriptor) {
  const char* const refusal = std::getenv("NO_COLOR");
  return takesEscapes(descriptor) && (refusal == nullptr || *refusal == '\0');
}

// If the output scrolled, the screen would lose its first lines, which matter most.
std::string cutToScreen(std::string frame) {
  constexpr int kOtherLines = 2;  // the note and the cursor
  winsize screen{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) != 0 || screen.ws_row <= kOtherLines ||
      std::count(frame.begin(), frame.end(), '\n') < screen.ws_row) {
    return frame;
  }
  size_t end = 0;
  for (int line = kOtherLines; line < screen.ws_row; ++line) end = frame.find('\n', end) + 1;
  frame.resize(end);
  return frame + "(A taller window shows more.)\n";
}

void redraw(const Report& report, const Presentation& presentation) {
  constexpr std::string_view kClearScreen = "\x1b[H\x1b[J";
  std::ostringstream frame;
  report.write(kText, presentation, frame);
  if (!(std::cout << kClearScreen << cutToScreen(frame.str())).flush())
    throw Error("cannot write the report: {}.", errnoText(errno));
}

void writeAndFlush(const StreamFiller& fill, std::ostream& out) {
  if (out) fill(out);
  if (!out.flush()) throw Error("cannot write the report: {}.", errnoText(errno));
}

}  // namespace

std::string withPid(std::string_view path, uint64_t pid) {
  return replacedAll(path, {{"%p", std::to_string(pid)}});
}

std::string productPath(const Invocation& invocation, const std::string& option,
                        const std::string& reportOption, std::string_view product,
                        std::string_view example) {
  std::string path = invocation.text(option);
  if (path.empty() || path == "-")
    throw UsageError("name the file for the {}, as in {} {}.", product, option, example);
  std::error_code ignored;
  const auto resolved = [&](const std::string& name) {
    return fs::weakly_canonical(fs::absolute(name, ignored), ignored);
  };
  if (invocation.has(reportOption) && resolved(path) == resolved(invocation.text(reportOption))) {
    throw UsageError("{} would overwrite the {}. Give it another name.", reportOption, product);
  }
  return path;
}

std::string snapshotPath(const Invocation& invocation, const std::string& option,
                         const std::string& reportOption) {
  std::string path = productPath(invocation, option, reportOption, "snapshot", "app.core");
  requireSnapshotName(path);
  return path;
}

Option Output::usualDestination() {
  return {"--output", "FILE", "Write the report here (- for stdout). %p becomes the pid", {}, "-o"};
}

std::vector<Option> Output::options(const Option& destination) {
  return {
      destination,
      {"--force", "", "Replace existing files. Without it, a report replaces only a report"},
      {"--format", "FORMAT"},  // describeFormats adds its help and its choices
      {"--json", "", "Short for --format json"},
      {"--top", "N", "Show at most N rows of each list"},
  };
}

void Output::describeFormats(Verb& verb, ReportTypes allTypes) {
  const auto option = std::ranges::find(verb.options, "--format", &Option::name);
  if (option == verb.options.end()) return;
  option->choices = namesOfFormats(allTypes);
  option->suited = namesOfFormats(verb.reports);
  option->help =
      fmt::format("One of {}; else the file's extension decides", listed(option->suited));
}

Output::Output(const Invocation& invocation, const std::string& destination, const ReportType* type)
    : reportTypes_(invocation.reportTypes),
      path_(invocation.text(destination)),
      force_(invocation.has("--force")),
      showsContents_(invocation.has("--show-contents")),
      toStandardError_(invocation.command && path_.empty()),
      format_(&chooseFormat(invocation, path_)),
      presentation_{.top = invocation.number("--top", 0, UINT64_MAX)} {
  if (type == nullptr) type = invocation.verb->reports.front();
  // The type of a saved report is not known yet, so write() checks the format against it.
  if (!invocation.verb->showsAnySavedReport || !invocation.target ||
      !isSavedReport(*invocation.target))
    requireShown(*format_, *type);
  if (path_ == "-") path_.clear();
  if (format_->isBinary && path_.empty() && (toStandardError_ || isatty(STDOUT_FILENO) != 0))
    throw UsageError("{} is a binary format. Name a file: -o heap{}", format_->name,
                     format_->extension);
  if (!path_.empty()) {
    requireNotTheTarget(path_, invocation);
    // Reports that are not about one process have 0 for %p.
    if (path_.find("%p") == std::string::npos || !type->hasOneTarget) {
      fileFor(0, false);
    } else if (const fs::path directory = fs::path(path_).parent_path() / ".";
               directory.string().find("%p") == std::string::npos &&
               access(directory.c_str(), W_OK) != 0) {
      throw Error("cannot write {}: {}.", path_, errnoText(errno));
    }
  }
  presentation_.colour =
      path_.empty() && wantsColour(toStandardError_ ? STDERR_FILENO : STDOUT_FILENO);
}

void Output::expectPid(uint64_t pid) const {
  if (path_.find("%p") != std::string::npos) fileFor(pid, false);
}

ReportFile Output::fileFor(uint64_t pid, bool withContents) const {
  return {withPid(path_, pid),
          {.force = force_,
           .expectsFolded = format_ == &kFolded || path_.ends_with(".folded"),
           .reportTypes = reportTypes_,
           .isPrivate = showsContents_ || withContents}};
}

void Output::writeOpening(const std::function<void(text::Page&)>& write, uint64_t residentBytes) {
  if (!path_.empty() || format_ != &kText) return;
  text::Page page(presentation_, std::cout);
  write(page);
  std::cout.flush();
  presentation_.openedAt = residentBytes;
}

void Output::write(const Report& report) const {
  const ReportType& type = report.type();
  requireShown(*format_, type);
  const auto fill = [&](std::ostream& out) { report.write(*format_, presentation_, out); };
  if (path_.empty()) {
    writeAndFlush(fill, toStandardError_ ? std::clog : std::cout);
  } else {
    fileFor(type.pid(report), type.hasContents(report)).write(fill);
  }
  if (format_->showsWarnings) return;
  for (const std::string& warning : type.warnings(report)) complain(warning);
}

void Output::writeLines(const Report& report) const {
  write(report);
  if (format_ != &kText) return;
  for (const std::string& warning : report.type().warnings(report)) complain(warning);
}

void Output::writeNext(const Report& report) {
  presentation_.oneLine = true;
  const bool isFirst = !std::exchange(hasWritten_, true);
  const bool isText = format_ == &kText;
  if (isText && path_.empty() && takesEscapes(STDOUT_FILENO)) return redraw(report, presentation_);
  const auto fill = [&](std::ostream& out) {
    if (isText && !isFirst) out << "\n";
    report.write(*format_, presentation_, out);
  };
  if (path_.empty()) return writeAndFlush(fill, std::cout);
  if (!series_) series_ = fileFor(report.type().pid(report), false);
  series_->append(fill);
}

void complain(std::string_view message) {
  constexpr size_t kLongestMessage = 5000;  // a path may take most of that
  std::cerr << "memwalk: " + shortened(printable(message), kLongestMessage) + "\n";
}

void complainOfMemory() {
  std::cerr << "memwalk: out of memory. Raise memwalk's own limits (ulimit -v, ulimit -d).\n";
}

}  // namespace memwalk::cli
