#include "questions/jit/map_files.hpp"

#include <fcntl.h>
#include <fnmatch.h>

#include <cerrno>
#include <filesystem>
#include <ostream>

#include "analysis/report_header.hpp"
#include "base/error.hpp"
#include "base/file_stream.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "jit/overlaps.hpp"
#include "report/json.hpp"

namespace memwalk {
namespace {

constexpr const char* kIndexName = "index.json";

void requireFewEnough(const std::vector<JitMapFile>& maps) {
  constexpr uint64_t kMostFiles = 100'000;
  constexpr uint64_t kMostLines = 50'000'000;
  uint64_t lines = 0;
  for (const JitMapFile& map : maps) lines += map.methods;
  if (maps.size() <= kMostFiles && lines <= kMostLines) return;
  throw Error("that would take {} with {} in all, and the limits are {} and {}. Use jit resolve.",
              counted(maps.size(), "map"), counted(lines, "line"), formatCount(kMostFiles),
              formatCount(kMostLines));
}

// Returns the files of an earlier run.
std::vector<std::filesystem::path> prepareDirectory(const std::filesystem::path& directory,
                                                    const jit::CodeLog& log, bool mayReplace) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::create_directories(directory, error);
  std::vector<fs::path> earlier;
  for (const auto& entry :
       error ? fs::directory_iterator() : fs::directory_iterator(directory, error)) {
    const std::string name = entry.path().filename();
    if (name == kIndexName || fnmatch("perf-[0-9]*.[0-9]*.map", name.c_str(), 0) == 0)
      earlier.push_back(entry.path());
  }
  if (error) throw Error("cannot write in {}: {}.", directory.string(), error.message());
  for (const fs::path& path : earlier) {
    if (!mayReplace)
      throw Error("{} exists. Choose another directory, or give --force.", path.string());
    if (fs::equivalent(path, log.path, error))
      throw Error("that would replace {} itself. Choose another directory.", log.path);
  }
  return earlier;
}

// The files wait in a folder of their own until all are whole, so that a full disk leaves the
// earlier ones as they were.
class StagedFiles {
 public:
  explicit StagedFiles(std::filesystem::path directory) : directory_(std::move(directory)) {
    std::string name = directory_ / ".memwalk.XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw Error("cannot write in {}: {}.", directory_.string(), errnoText(errno));
    stage_ = name;
  }
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(stage_, ignored);
  }

  void add(const std::string& name, const StreamFiller& fill) {
    const File file(open((stage_ / name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file || !writeAsStream(file, fill)) fail(name);
    names_.push_back(name);
  }

  void publishInPlaceOf(const std::vector<std::filesystem::path>& earlier) const {
    std::error_code ignored;
    for (const std::filesystem::path& path : earlier) std::filesystem::remove(path, ignored);
    for (const std::string& name : names_) {
      if (rename((stage_ / name).c_str(), (directory_ / name).c_str()) != 0) fail(name);
    }
  }

 private:
  [[noreturn]] void fail(const std::string& name) const {
    throw Error("cannot write {}: {}.", (directory_ / name).string(), errnoText(errno));
  }

  std::filesystem::path directory_;
  std::filesystem::path stage_;
  std::vector<std::string> names_;
};

void writeLines(const jit::Timeline& timeline, std::span<const jit::MethodNumber> numbers,
                std::ostream& out) {
  for (const jit::MethodNumber number : numbers) {
    const jit::Method& method = timeline.methods()[number];
    out << fmt::format("{:x} {:x} {}\n", method.range.start.value, method.range.size(),
                       method.name.empty() ? "(unnamed)" : printable(method.name));
  }
}

}  // namespace

JitMapsReport writeMapFiles(const jit::CodeLog& log, std::optional<pid_t> pid,
                            const std::string& directory, bool mayReplace) {
  JitMapsReport report{headerFor(log), directory};
  if (!log.hasTimes())
    report.warn(
        "A perf map has no times. These maps take its lines to be in the order of loading.");
  std::map<pid_t, std::vector<jit::Epoch>> epochsByPid;
  for (const auto& [each, runtimes] : log.timeline.runtimesByPid()) {
    if (pid && each != pid) continue;
    size_t count = 0;
    for (const jit::Epoch& epoch : epochsByPid[each] = jit::cutEpochs(log.timeline, each)) {
      JitMapFile& map = report.maps.emplace_back(JitMapFile{
          .file = fmt::format("perf-{}.{:05}.map", each, count++), .methods = epoch.methods});
      if (each != 0) map.pid = each;
      if (log.hasTimes()) map.from = epoch.from;
      if (log.hasTimes() && epoch.until != jit::kNever) map.until = epoch.until;
    }
  }
  requireFewEnough(report.maps);

  const std::vector<std::filesystem::path> earlier = prepareDirectory(directory, log, mayReplace);
  StagedFiles files(directory);
  auto map = report.maps.begin();
  for (const auto& [each, epochs] : epochsByPid) {
    jit::forEachEpoch(log.timeline, each, epochs, [&](std::span<const jit::MethodNumber> alive) {
      map->methods = alive.size();
      files.add((map++)->file, [&](std::ostream& out) { writeLines(log.timeline, alive, out); });
    });
  }
  files.add(kIndexName, [&](std::ostream& out) { writeJson(report, {}, out); });
  files.publishInPlaceOf(earlier);
  return report;
}

}  // namespace memwalk
