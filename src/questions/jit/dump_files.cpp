#include "questions/jit/dump_files.hpp"

#include <filesystem>

#include "analysis/report_header.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "jit/jitdump_writer.hpp"
#include "jit/perf_data.hpp"
#include "questions/jit/jit_questions.hpp"

namespace memwalk {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMarkedDataName = "marked.data";

std::string dumpName(pid_t pid) { return fmt::format("jit-{}.dump", pid); }

std::map<pid_t, jit::JitdumpPlan> plansFor(const jit::CodeLog& log, std::optional<pid_t> pid) {
  if (!log.hasTimes()) {
    throw Error(
        "{} is a perf map, and lacks the times that a jitdump needs. Use memwalk jit record.",
        log.path);
  }
  std::map<pid_t, jit::JitdumpPlan> plans = jit::planJitdumps(log.timeline);
  std::erase_if(plans, [&](const auto& entry) {
    return (pid && entry.first != pid) || entry.second.loads.empty();
  });
  if (plans.empty()) throw Error("{} has no code to export.", log.path);
  return plans;
}

// All is checked first, so that a refusal leaves nothing half done.
void requireRoomFor(const std::vector<fs::path>& products, const std::vector<std::string>& inputs,
                    bool mayReplace) {
  std::error_code error;
  for (const fs::path& product : products) {
    for (const std::string& input : inputs) {
      if (fs::equivalent(product, input, error))
        throw Error("that would replace {} itself. Choose another directory.", input);
    }
    if (!mayReplace && fs::exists(product, error))
      throw Error("{} exists. Choose another directory, or give --force.", product.string());
  }
  const fs::path directory = products.front().parent_path();
  fs::create_directories(directory, error);
  if (error) throw Error("cannot write in {}: {}.", directory.string(), error.message());
}

}  // namespace

JitExportReport writeDumpFiles(const jit::CodeLog& log, std::optional<pid_t> pid,
                               const std::optional<std::string>& perfData,
                               const std::string& directory, bool mayReplace) {
  const std::map<pid_t, jit::JitdumpPlan> plans = plansFor(log, pid);
  const fs::path folder = directory;
  std::vector<fs::path> products;
  products.reserve(plans.size() + 1);
  for (const auto& [each, plan] : plans) products.push_back(folder / dumpName(each));
  std::optional<jit::PerfData> data;
  if (perfData) {
    data.emplace(*perfData).requireMonotonicClock();
    products.push_back(folder / kMarkedDataName);
  }
  requireRoomFor(products, {log.path, perfData.value_or("")}, mayReplace);

  JitExportReport report{headerFor(log), directory};
  std::vector<jit::PerfData::Mark> marks;
  for (const auto& [each, plan] : plans) {
    NewFile dump(folder / dumpName(each), mayReplace);
    jit::writeJitdump(each, plan, dump);
    dump.publish();
    marks.push_back({each, plan.loads.front().time, fs::canonical(dump.path())});
    report.dumps.push_back({dumpName(each), static_cast<uint64_t>(each), plan.loads.size()});
    if (plan.leftOut != 0)
      report.incomplete(
          fmt::format("Too large for a jitdump: {}.", counted(plan.leftOut, "method")));
  }
  if (data) {
    NewFile copy(folder / kMarkedDataName, mayReplace);
    data->copyWithMarks(marks, copy);
    copy.publish();
    report.perfData = copy.path();
  }
  return report;
}

}  // namespace memwalk
