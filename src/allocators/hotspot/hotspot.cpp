#include "allocators/hotspot/hotspot.hpp"

#include "allocators/hotspot/areas.hpp"
#include "allocators/hotspot/damage.hpp"
#include "allocators/hotspot/object_walk.hpp"
#include "allocators/hotspot/spaces.hpp"
#include "base/parallel.hpp"
#include "heap/hotspot/java_threads.hpp"

namespace memwalk::hotspot {
namespace {

enum List : uint32_t { Unallocated, ThreadLocal, Fillers };
constexpr std::array kListNames = {"unallocated", "thread-local", "fillers"};

// The steps of reading the heap as a zone, in the order of run().
class HeapWalk {
 public:
  HeapWalk(const Vm& vm, const ClassTable& classes, const WalkOptions& options, HeapFacts& facts)
      : vm_(vm),
        classes_(classes),
        options_(options),
        facts_(facts),
        zone_(static_cast<uint32_t>(facts.zones.size())),
        threads_(findJavaThreads(vm)) {}

  void run(const std::vector<Space>& spaces, std::vector<Span>& spans) {
    addZone();
    noteCollection();
    for (const Address klass : classes_.broken()) facts_.report(badClass(klass));
    const RangeSet allocated = joinSpaces(spaces);
    const RangeSet unused = unusedPartsOfBuffers() & allocated;
    for (const Range range : zone().memory - allocated) addFree(range, Unallocated);
    for (const Range range : unused) addFree(range, ThreadLocal);

    const std::vector<Range> stretches(allocated.begin(), allocated.end());
    std::vector<std::optional<WalkedStretch>> walked(stretches.size());
    parallelFor(stretches.size(),
                [&](size_t i) { walked[i] = walkObjects(vm_, classes_, stretches[i], unused); });
    for (std::optional<WalkedStretch>& stretch : walked) {
      if (stretch) spans.push_back(spanOf(std::move(*stretch)));
    }
    for (const JavaThread& thread : threads_) {
      hold(findAddressesInFrames(vm_, thread));
      hold({thread.object, thread.mallocBlock});
    }
  }

 private:
  Zone& zone() { return facts_.zones[zone_]; }

  void addZone() {
    std::vector<Range> committed;
    for (const Region& region : overlapping(vm_.target().regions, vm_.reserved())) {
      if (region.readable) committed.push_back(region.range.clippedTo(vm_.reserved()));
    }
    facts_.zones.push_back({.allocator = kAllocator,
                            .name = "Java heap",
                            .memory = RangeSet(std::move(committed)),
                            .managed = true});
    for (const char* list : kListNames) zone().freeLists.push_back({.name = list});
  }

  void noteCollection() {
    if (isCollecting(vm_.structs(), vm_.image()) != true) return;
    facts_.midUpdate = "The JVM was collecting garbage";
    facts_.caveats.incomplete(
        "The JVM was in the middle of a collection. An object that was being moved may be missing "
        "or counted twice, and what holds it may be wrong.");
  }

  // A humongous object runs on from one region into the next.
  RangeSet joinSpaces(const std::vector<Space>& spaces) {
    std::vector<Range> ranges;
    for (const auto& [record, used] : spaces) {
      if (used.start && used.start == used.end) continue;
      if (!used.empty() && used.start.isAligned(kWordBytes) && used.end.isAligned(kWordBytes) &&
          zone().memory.contains(used)) {
        ranges.push_back(used);
      } else {
        facts_.report(badSpace(record));
      }
    }
    return RangeSet(std::move(ranges));
  }

  RangeSet unusedPartsOfBuffers() const {
    std::vector<Range> ranges;
    for (const JavaThread& thread : threads_) {
      const Range unused = thread.unused;
      if (!unused.empty() && unused.start.isAligned(kWordBytes) && unused.end.isAligned(kWordBytes))
        ranges.push_back(unused);
    }
    return RangeSet(std::move(ranges));
  }

  void addFree(Range range, List list) {
    std::vector<FreeBin>& bins = zone().freeLists[list].bins;
    if (bins.empty()) bins.emplace_back();
    bins.front().add(range.size());
    if (options_.listFreeBlocks) facts_.freeBlocks.push_back({range, zone_, list});
  }

  void hold(const std::vector<Address>& objects) {
    facts_.heldBlocks.insert(facts_.heldBlocks.end(), objects.begin(), objects.end());
  }

  Span spanOf(WalkedStretch stretch) {
    for (const Range filler : stretch.fillers) addFree(filler, Fillers);
    for (const Range skipped : stretch.skipped) {
      facts_.unread.push_back(skipped);
      zone().unreadBytes += skipped.size();
      if (facts_.damage.count() >= kMostReported) continue;
      const bool isKnown = vm_.image().knows(Range::sized(skipped.start, kWordBytes));
      facts_.report(isKnown ? badObjectHeader(skipped) : missingObjects(skipped));
    }
    hold(stretch.archived);
    return {.zone = zone_,
            .blocks = std::move(stretch.objects),
            .traits = {.collected = true},
            .encoding = vm_.references(),
            .slots = std::move(stretch.slots)};
  }

  // One unloaded class, or one collection, can leave a great many headers that make no sense.
  static constexpr uint64_t kMostReported = 5;

  const Vm& vm_;
  const ClassTable& classes_;
  const WalkOptions& options_;
  HeapFacts& facts_;
  uint32_t zone_;
  std::vector<JavaThread> threads_;
};

// Null for the collectors whose heaps are walked.
const char* findOtherCollector(const Vm& vm) {
  for (const auto& [option, name] : {std::pair("UseZGC", "ZGC"),
                                     {"UseShenandoahGC", "Shenandoah"},
                                     {"UseConcMarkSweepGC", "CMS"},
                                     {"UseEpsilonGC", "Epsilon"}}) {
    if (vm.isOn(option)) return name;
  }
  return nullptr;
}

class HotSpot final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  // True only if the heap can be walked. Otherwise the report lists it as a heap that was not read.
  bool mayBeMalloc() const override { return spaces_.has_value(); }

  bool locate(const Program& program) override {
    if (program.memory.wordBytes() != kWordBytes) return false;
    structs_ = VmStructs::find(program);
    if (!structs_ || !program.target.image) return structs_.has_value();
    const Vm& vm = vm_.emplace(program.target, *structs_);
    if (classes_.emplace(vm).isSound()) spaces_ = findSpaces(vm);
    return true;
  }

  // During a collection every thread counts as busy, since the collector may be waiting for any.
  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    std::vector<pid_t> busy;
    if (!structs_ || isCollecting(*structs_, memory) != true) return busy;
    for (const Thread& thread : threads) busy.push_back(thread.id());
    return busy;
  }

  void walk(const Target& /*target*/, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    if (!vm_ || !classes_) return;
    for (RuntimeArea& area : findAreas(*vm_, *classes_)) facts.areas.push_back(std::move(area));
    for (const std::string& path : vm_->missingArchives()) {
      facts.caveats.incomplete(fmt::format(
          "{} is missing, or is not the file that the JVM mapped. It has the JDK's classes, "
          "without which Java objects cannot be read. Give --sysroot a folder that has it.",
          path));
    }
    if (spaces_) return HeapWalk(*vm_, *classes_, options, facts).run(*spaces_, spans);
    const char* collector = findOtherCollector(*vm_);
    if (collector != nullptr) {
      facts.caveats.warn(fmt::format(
          "The JVM's collector is {}, whose heap is measured but not walked. A leak check takes "
          "all of it for roots. For its objects, run `jcmd PID GC.class_histogram`.",
          collector));
    }
    if (collector != nullptr || !vm_->missingArchives().empty())
      facts.areas.push_back(measureJavaHeap(*vm_));
  }

 private:
  std::optional<VmStructs> structs_;
  std::optional<Vm> vm_;
  std::optional<ClassTable> classes_;
  std::optional<std::vector<Space>> spaces_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<HotSpot>(); }

}  // namespace memwalk::hotspot
