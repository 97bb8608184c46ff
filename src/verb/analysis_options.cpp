#include "verb/analysis_options.hpp"

#include <filesystem>

#include "allocators/plugin/plugin.hpp"
#include "base/error.hpp"
#include "languages/dwarf/type_hints.hpp"
#include "recording/recording_source.hpp"

namespace memwalk::cli {
namespace {

std::string directoryOption(const Invocation& invocation, const std::string& name,
                            const std::string& otherwise) {
  std::error_code ignored;
  if (invocation.has(name) && !std::filesystem::is_directory(invocation.text(name), ignored)) {
    throw UsageError("{} takes a directory, and {} is not one.", name, invocation.text(name));
  }
  return invocation.text(name, otherwise);
}

}  // namespace

AnalysisOptions analysisOptionsOf(const Invocation& invocation) {
  AnalysisOptions options;
  const std::string scratch = directoryOption(invocation, "--tmpdir", "");
  options.copy = {.readSwapped = invocation.has("--read-swapped"), .scratchDirectory = scratch};
  options.pause.fork = invocation.has("--fork");
  if (const auto longest = invocation.duration("--max-pause")) options.pause.longest = *longest;
  options.core = {.sysroot = directoryOption(invocation, "--sysroot", "/"),
                  .scratchDirectory = scratch};
  for (const std::string& path : invocation.values("--plugin"))
    addPlugin(Plugin::load(path), options.walk);
  if (invocation.has("--type-hints"))
    options.hints = std::make_shared<TypeHints>(readTypeHints(invocation.text("--type-hints")));
  options.jitLog = invocation.text("--jit-log");
  options.recordingPath = invocation.text("--recording");
  if (invocation.has("--recording") && !isRecordingFile(options.recordingPath)) {
    throw UsageError("--recording takes a file that memwalk run -o wrote, and {} is not one.",
                     options.recordingPath);
  }
  return options;
}

}  // namespace memwalk::cli
