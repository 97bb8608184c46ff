#include "recording/recorded_stacks.hpp"

#include <chrono>

#include "base/frame_text.hpp"
#include "base/saturating.hpp"
#include "base/text.hpp"
#include "debuginfo/debug_files.hpp"
#include "debuginfo/demangle.hpp"
#include "layout/preload.h"
#include "target/elf_view.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

constexpr uint32_t kFirstVariant = uint32_t{1} << MEMWALK_CELL_STACK_BITS;

bool isLive(const Target& target) {
  return target.source == Target::Source::Process || target.source == Target::Source::Command;
}

uint64_t elapsedIn(const MemwalkRecording& header, const Target& target) {
  const uint64_t now =
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  return std::max(nanosecondsOfTime(header.latestTime),
                  isLive(target) && now > header.began ? now - header.began : 0);
}

std::string symbolOfCall(unsigned call, unsigned wordBytes) {
  const char sizeType = wordBytes == sizeof(uint64_t) ? 'm' : 'j';
  switch (call) {
    case MEMWALK_CALLOC: return "calloc";
    case MEMWALK_REALLOC: return "realloc";
    case MEMWALK_MEMALIGN: return "memalign";
    case MEMWALK_ALIGNED_ALLOC: return "aligned_alloc";
    case MEMWALK_POSIX_MEMALIGN: return "posix_memalign";
    case MEMWALK_VALLOC: return "valloc";
    case MEMWALK_PVALLOC: return "pvalloc";
    case MEMWALK_CALL_NEW: return std::string("_Znw") + sizeType;
    case MEMWALK_CALL_NEW_ARRAY: return std::string("_Zna") + sizeType;
    case MEMWALK_CALL_MMAP: return "mmap";
    case MEMWALK_CALL_MREMAP: return "mremap";
    default: return "malloc";
  }
}

bool isOperatorNew(const Frame& frame) {
  return frame.function && frame.function->starts_with("operator new");
}

// Makes a stack start at operator new, if it has that, and not at the malloc that it calls. Also
// drops the C library's frames beyond main.
void trim(std::vector<Frame>& frames) {
  const auto caller = std::find_if_not(frames.begin() + 1, frames.end(), isOperatorNew);
  frames.erase(frames.begin(), caller - 1);
  const auto main = std::find_if(frames.rbegin(), frames.rend(),
                                 [](const Frame& frame) { return frame.symbol == "main"; });
  if (main != frames.rend()) frames.erase(main.base(), frames.end());
}

Frame frameOfLine(const MemwalkRecordedPythonLine& line) {
  Frame frame{.function = std::string(cString(std::as_bytes(std::span(line.function)))),
              .file = std::string(cString(std::as_bytes(std::span(line.file)))),
              .module = std::string(kPythonModule)};
  if (line.line != 0) frame.line = line.line;
  return frame;
}

// Each call of the evaluator runs the lines up to the next entry, so they go just inside it. If
// the two do not pair up, as when a stack is cut, all the lines go inside the first.
std::vector<Frame> withPythonLines(std::vector<Frame> native,
                                   std::span<const MemwalkRecordedPythonLine> lines) {
  if (lines.empty()) return native;
  const auto isEvaluator = [](const Frame& frame) {
    return isPythonEvaluator(frame) && !frame.inlined;
  };
  const auto evaluators = std::ranges::count_if(native, isEvaluator);
  const bool pairsUp = evaluators == std::ranges::count_if(
                                         lines, [](const auto& line) { return line.isEntry != 0; });
  std::vector<Frame> frames;
  for (Frame& frame : native) {
    const bool isPlace = evaluators != 0 ? isEvaluator(frame) : !frames.empty();
    for (bool isDone = !isPlace; !isDone && !lines.empty(); lines = lines.subspan(1)) {
      frames.push_back(frameOfLine(lines.front()));
      isDone = pairsUp && lines.front().isEntry != 0;
    }
    frames.push_back(std::move(frame));
  }
  return frames;
}

// For a caller, this is an address inside its call instruction.
Address addressOf(const MemwalkRecordedSite& site) {
  return {site.address - (site.isInterrupted != 0 ? 0 : 1)};
}

Bytes buildIdOf(const MemwalkRecordedModule& module) {
  return slice(std::as_bytes(std::span(module.buildId)), 0, module.buildIdBytes);
}

bool hasBuildId(const File& file, Bytes wanted) {
  std::array<std::byte, kElfHeadBytes> head{};
  file.readAt(0, head);
  const std::optional<ElfView> elf = ElfView::parse(head);
  return elf && asText(slice(elf->buildId(), 0, MEMWALK_RECORDED_BUILD_ID_BYTES)) == asText(wanted);
}

}  // namespace

RecordedStacks::RecordedStacks(Recording recording, const Target& target, JitCode code)
    : recording_(std::move(recording)),
      target_(target),
      elapsedNanoseconds_(elapsedIn(recording_.header(), target)),
      code_(std::move(code)) {}

std::optional<AllocationStacks::Allocation> RecordedStacks::allocationAt(Address block) const {
  const std::optional<Recording::Record> record = recording_.blockAt(block);
  if (!record) return std::nullopt;
  return Allocation{stackOf(*record), record->requested, ageNanoseconds(record->time)};
}

uint32_t RecordedStacks::stackOf(const Recording::Record& record) const {
  const auto stack = code_.hasTimes() ? recording_.stack(record.stack) : std::nullopt;
  if (!stack || stack->end == MEMWALK_STACK_WHOLE) return record.stack;
  const std::scoped_lock lock(variantsLock_);
  const auto [known, isNew] = numberByMoment_.try_emplace({record.stack, record.time});
  if (!isNew) return known->second;
  numberByMethods_.try_emplace({record.stack, methodsAt(*stack, stack->time)}, record.stack);
  const auto [variant, isUnseen] = numberByMethods_.try_emplace(
      {record.stack, methodsAt(*stack, record.time)}, kFirstVariant + variants_.size());
  if (isUnseen) variants_.push_back(known->first);
  return known->second = variant->second;
}

std::string RecordedStacks::methodsAt(const MemwalkRecordedStack& stack, uint32_t time) const {
  std::string names;
  for (const uint32_t number : recording_.sitesOf(stack)) {
    const std::optional<MemwalkRecordedSite> site = recording_.site(number);
    if (!site || site->module != 0) continue;
    Frame frame{.address = addressOf(*site)};
    nameJitCode(frame, time);
    names += frame.function.value_or("") + '\n';
  }
  return names;
}

uint64_t RecordedStacks::ageNanoseconds(uint32_t time) const {
  return minus(elapsedNanoseconds_, nanosecondsOfTime(time));
}

std::vector<Frame> RecordedStacks::framesOf(uint32_t stack) const {
  const bool isVariant = stack >= kFirstVariant && stack - kFirstVariant < variants_.size();
  const uint32_t number = isVariant ? variants_[stack - kFirstVariant].first : stack;
  std::optional<MemwalkRecordedStack> recorded = recording_.stack(number);
  if (!recorded) return {};
  if (isVariant) recorded->time = variants_[stack - kFirstVariant].second;
  const std::string call = symbolOfCall(recorded->call, recording_.header().wordBytes);
  std::vector<Frame> frames = {{.function = demangled(call), .symbol = call}};
  for (const uint32_t site : recording_.sitesOf(*recorded)) {
    std::ranges::copy(framesAt(site), std::back_inserter(frames));
    if (!frames.back().module) nameJitCode(frames.back(), recorded->time);
  }
  if (recorded->end != MEMWALK_STACK_WHOLE) frames.back().cut = true;
  trim(frames);
  return withPythonLines(std::move(frames), recording_.pythonLinesOf(number));
}

bool RecordedStacks::isKnownToLack(uint32_t stack, Address callSite) const {
  const std::optional<MemwalkRecordedStack> recorded = recording_.stack(stack);
  return recorded && recorded->end == MEMWALK_STACK_WHOLE &&
         std::ranges::none_of(recording_.sitesOf(*recorded), [&](uint32_t site) {
           return addressOf(recording_.site(site).value_or(MemwalkRecordedSite())) == callSite;
         });
}

// A site names its own module, so one that was unloaded is not taken for its successor.
const std::vector<Frame>& RecordedStacks::framesAt(uint32_t site) const {
  const auto [known, isNew] = sites_.try_emplace(site);
  if (!isNew) return known->second;
  const MemwalkRecordedSite recorded =
      recording_.site(site).value_or(MemwalkRecordedSite{.isInterrupted = 1});
  Frame place{.address = addressOf(recorded)};
  const std::optional<MemwalkRecordedModule> module = recording_.module(recorded.module);
  if (!module) return known->second = {place};
  const std::string path(cString(std::as_bytes(std::span(module->path))));
  place.module = baseName(path);
  place.modulePath = path;
  place.offset = place.address.value - module->bias;
  ModuleSymbols* const source = sourceOf(*module, path);
  return known->second = source != nullptr ? source->framesAt(place) : std::vector{place};
}

ModuleSymbols* RecordedStacks::sourceOf(const MemwalkRecordedModule& module,
                                        const std::string& path) const {
  const auto [known, isNew] =
      sources_.try_emplace(path + '\0' + std::string(asText(buildIdOf(module))));
  if (const File file = isNew ? openModule(module, path) : File())
    known->second = std::make_unique<ModuleSymbols>(file, path, target_.root);
  return known->second.get();
}

// Without a build id, a file is trusted only if the program is still running.
File RecordedStacks::openModule(const MemwalkRecordedModule& module,
                                const std::string& path) const {
  const Bytes buildId = buildIdOf(module);
  if (buildId.empty() && !isLive(target_)) return {};
  const Region* region = module.isLoaded != 0 ? target_.regionAt({module.start}) : nullptr;
  File file = region != nullptr && target_.openFile ? target_.openFile(*region) : File();
  if (hasBuildId(file, buildId)) return file;
  file = openInRoot(target_.root, path);
  return hasBuildId(file, buildId) ? std::move(file) : findFileByBuildId(buildId);
}

void RecordedStacks::nameJitCode(Frame& frame, uint32_t time) const {
  constexpr std::chrono::nanoseconds kClockLag = std::chrono::milliseconds(11);
  const jit::Time earliest = recording_.header().began + nanosecondsOfTime(time);
  code_.name(frame, earliest, earliest + kClockLag.count());
}

}  // namespace memwalk
