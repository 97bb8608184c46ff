#include "launch/recorded_command.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/text.hpp"
#include "launch/child.hpp"
#include "launch/preload.hpp"
#include "launch/preloadable.hpp"
#include "target/elf_view.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

// Returns 0 or an errno.
int tryProgram(const std::string& path) {
  std::error_code ignored;
  if (access(path.c_str(), X_OK) != 0) return errno;
  return std::filesystem::is_regular_file(path, ignored) ? 0 : EACCES;
}

// As execvp would.
std::string locateProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (const int error = tryProgram(name); error != 0) throw StartError(name, error);
    return name;
  }
  const char* const variable = std::getenv("PATH");
  std::string_view folders = variable != nullptr ? variable : "/bin:/usr/bin";
  const std::string list = std::string(folders) + ':';
  int error = ENOENT;
  for (folders = list; !folders.empty() && !name.empty();) {
    std::string path = std::filesystem::path(takeUntil(folders, ':')) / name;
    const int result = tryProgram(path);
    if (result == 0) return path;
    if (result == EACCES) error = result;
  }
  throw StartError(name, error);
}

std::string headOf(const File& file) {
  std::string head(kElfHeadBytes, '\0');
  head.resize(file.readAt(0, std::as_writable_bytes(std::span(head))));
  return head;
}

// What is loaded to run it: the interpreter, if it is a script.
std::string binaryOf(std::string path) {
  constexpr int kMostInterpreters = 4;
  for (int depth = 0; depth < kMostInterpreters; ++depth) {
    const std::string head = headOf(openRegular(path));
    if (head.empty() || ElfView::hasMagic(asBytes(head))) break;
    if (!head.starts_with("#!")) return "/bin/sh";
    const std::string_view line = trimmed(std::string_view(head).substr(2));
    path = line.substr(0, line.find_first_of(" \t\n"));
  }
  return path;
}

}  // namespace

RecordedCommand::RecordedCommand(std::vector<std::string> arguments)
    : arguments_(std::move(arguments)) {
  const std::string binary = binaryOf(locateProgram(arguments_.at(0)));
  const File program = openRegular(binary);
  const std::string head = headOf(program);
  if (const std::optional<ElfView> elf = ElfView::parse(asBytes(head))) wordBytes_ = elf->wordBytes;
  std::optional<std::string> reason = whyNoRecording(program);
  if (!reason) reason = Preload::whyNotForExec();
  if (reason) obstacle_ = fmt::format("{} {}", baseName(binary), *reason);
}

void RecordedCommand::become(const RecorderOptions& options) const {
  const std::vector<char*> pointers = asArgv(arguments_);
  const Preload preload;
  if (!obstacle_) preload.recordAfterExec(wordBytes_, options);
  execvp(pointers.front(), pointers.data());
  throw StartError(arguments_.front(), errno);
}

}  // namespace memwalk
