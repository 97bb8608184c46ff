#include "questions/jit/frame_names.hpp"

#include <fmt/core.h>

#include <deque>
#include <tuple>

#include "base/text.hpp"
#include "debuginfo/file_functions.hpp"
#include "questions/jit/jit_questions.hpp"

namespace memwalk {
namespace {

class FrameNamer {
 public:
  explicit FrameNamer(const jit::PerfScript& script) : script_(script), frames_(script.frames()) {
    names_.functionOfFrame.resize(frames_.size(), kUnnamed);
  }

  void nameByTime(const jit::Timeline& timeline) {
    const std::vector<jit::MethodNumber> found = timeline.resolve(samples());
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] != jit::kNoMethod) set(i, CodeKind::Jit, timeline.methods()[found[i]].name);
    }
  }

  // A perf map whose file name has no pid is taken to be of whichever process is in question.
  void nameByPerfMap(const jit::CodeLog& log) {
    constexpr size_t kMostNames = 3;
    const pid_t owner = jit::chooseProcess(log, std::nullopt);
    const std::vector<jit::Sample> asked = samples();
    const std::vector<JitSample> rows =
        answerJitResolve(log, asked).samples.value_or(std::vector<JitSample>());
    for (size_t i = 0; i < rows.size(); ++i) {
      if (owner != 0 && asked[i].pid != owner) continue;
      if (const auto& name = rows[i].name) set(i, CodeKind::Jit, *name);
      if (const auto& names = rows[i].candidates)
        set(i, CodeKind::Ambiguous, fmt::format("[ambiguous: {}]", listed(*names, kMostNames)));
    }
  }

  void nameByFiles(const std::map<std::string, std::string>& buildIds, Caveats& caveats) {
    std::map<std::string_view, std::map<uint64_t, std::string>> byFile;
    forEachUnnamed([&](size_t /*position*/, const Frame& frame) {
      if (frame.place == Frame::Place::File) byFile[frame.file][frame.fileOffset];
    });
    std::vector<std::string> lost;
    for (auto& [file, names] : byFile) {
      const std::string path(file);
      const auto id = buildIds.find(path);
      const bool wasOnDisk = path.starts_with('/') && !path.starts_with("/memfd:");
      if (wasOnDisk && !nameFunctions(path, id == buildIds.end() ? "" : id->second, names))
        lost.push_back(path);
    }
    if (!lost.empty())
      caveats.warn(
          fmt::format("Changed or gone since perf ran, so not named: {}.", listed(lost, 3)));
    forEachUnnamed([&](size_t position, const Frame& frame) {
      if (frame.place != Frame::Place::File) return;
      const std::string_view module = baseName(frame.file);
      std::string& name = byFile[frame.file][frame.fileOffset];
      if (name.empty())
        name = module.starts_with('[') ? std::string(module) : fmt::format("[{}]", module);
      set(position, CodeKind::Native, name, module);
    });
  }

  FrameNames finish() {
    forEachUnnamed([&](size_t position, const Frame& frame) {
      if (frame.place == Frame::Place::Kernel) return set(position, CodeKind::Kernel, "[kernel]");
      if (frame.place == Frame::Place::Unknown)
        return set(position, CodeKind::Unknown, "[unknown]");
      set(position, CodeKind::Unlogged, "[code not in the log]");
    });
    return std::move(names_);
  }

 private:
  using Frame = jit::PerfScript::Frame;
  static constexpr uint32_t kUnnamed = UINT32_MAX;

  std::vector<jit::Sample> samples() const {
    std::vector<jit::Sample> all;
    all.reserve(frames_.size());
    for (const jit::PerfScript::Stack& stack : script_.stacks()) {
      for (const Frame& frame : frames_.subspan(stack.firstFrame, stack.frameCount))
        all.push_back({stack.pid, frame.address, stack.time});
    }
    return all;
  }

  template <class Visit>
  void forEachUnnamed(Visit visit) {
    for (size_t i = 0; i < frames_.size(); ++i) {
      if (names_.functionOfFrame[i] == kUnnamed) visit(i, frames_[i]);
    }
  }

  void set(size_t frame, CodeKind kind, std::string_view name, std::string_view module = "") {
    auto known = numbers_.find(std::tuple(name, kind, module));
    if (known == numbers_.end()) {
      known =
          numbers_
              .emplace(Key(keptNames_.emplace_back(name), kind, module), names_.functions.size())
              .first;
      names_.functions.push_back({std::string(name), kind});
      if (!module.empty()) names_.functions.back().module = module;
    }
    names_.functionOfFrame[frame] = known->second;
  }

  using Key = std::tuple<std::string_view, CodeKind, std::string_view>;

  const jit::PerfScript& script_;
  std::span<const Frame> frames_;
  std::deque<std::string> keptNames_;  // which the keys point into
  std::map<Key, uint32_t> numbers_;
  FrameNames names_;
};

}  // namespace

FrameNames nameFrames(const jit::CodeLog& log, const jit::PerfScript& script,
                      const std::map<std::string, std::string>& buildIds, Caveats& caveats) {
  FrameNamer namer(script);
  if (log.hasTimes()) {
    namer.nameByTime(log.timeline);
  } else if (!log.timeline.methods().empty()) {
    namer.nameByPerfMap(log);
  }
  namer.nameByFiles(buildIds, caveats);
  return namer.finish();
}

}  // namespace memwalk
