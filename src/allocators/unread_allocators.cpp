#include "allocators/unread_allocators.hpp"

#include <elf.h>

#include <array>
#include <cstring>
#include <set>

#include "allocators/jemalloc/jemalloc.hpp"
#include "allocators/mimalloc/use.hpp"
#include "base/error.hpp"
#include "heap/own_memory.hpp"
#include "target/musl_threads.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

enum class Role {
  Malloc,        // it may be the process's malloc, or be called beside that by other names
  BesideMalloc,  // the program frees its blocks too, but it is never the process's malloc
  Collector,     // a runtime's heap, whose unreachable objects are no leaks
};

// How a module shows that it has an allocator, from the strongest sign to the weakest.
enum class Sign { File, Symbol, Text };

struct Signature {
  std::string_view name;
  Role role;
  std::string_view file;    // how its library's name begins
  std::string_view symbol;  // that it exports
  std::string_view text;    // that it leaves in a program's constants
  std::string_view reader;  // the Allocator for it, if there is one
  // Finds a copy that is in use by its data, in any module and with no symbols.
  bool (*isInUse)(const Program&, const Module&);
  // Given this sign or a stronger one, any memory that the module holds counts as the allocator's.
  Sign ownsMemoryBy = Sign::Symbol;
  Runtime runtime{};  // for Role::Collector
};

constexpr Signature collector(Runtime runtime, std::string_view file, std::string_view symbol,
                              std::string_view text, std::string_view reader = {}) {
  return {nameOf(runtime), Role::Collector, file,         symbol, text,
          reader,          nullptr,         Sign::Symbol, runtime};
}

constexpr std::array kSignatures = std::to_array<Signature>({
    {"jemalloc", Role::Malloc, "libjemalloc", "mallctl", "<jemalloc>: ", "jemalloc",
     jemalloc::isInUse, Sign::Text},
    {"Google's TCMalloc", Role::Malloc, "", "MallocExtension_Internal_GetNumericProperty",
     "tcmalloc.per_cpu_caches_active"},
    {"tcmalloc", Role::Malloc, "libtcmalloc", "tc_malloc", "TCMALLOC_RELEASE_RATE", "tcmalloc"},
    {"mimalloc", Role::Malloc, "libmimalloc", "mi_malloc", "mimalloc: warning: ", "mimalloc",
     mimalloc::isInUse, Sign::File},
    {"musl's malloc", Role::Malloc, "ld-musl-", "__dls3", "No error information", "musl"},
    {"AddressSanitizer's malloc", Role::Malloc, "libasan.", "__asan_init", ""},
    {"a sanitizer's malloc", Role::Malloc, "liblsan.", "__sanitizer_get_heap_size", ""},
    {"Scudo", Role::Malloc, "libclang_rt.scudo", "__scudo_print_stats", "Scudo ERROR: "},
    {"TBB's scalable allocator", Role::Malloc, "libtbbmalloc.", "scalable_malloc", ""},
    {"snmalloc", Role::Malloc, "libsnmalloc", "sn_malloc", ""},
    {"rpmalloc", Role::Malloc, "librpmalloc", "rpmalloc", ""},
    {"Hoard", Role::Malloc, "libhoard", "", ""},
    {"hardened_malloc", Role::Malloc, "libhardened_malloc", "", ""},
    {"dlmalloc", Role::Malloc, "libdlmalloc", "dlmalloc", ""},
    {"Python's pymalloc", Role::BesideMalloc, "libpython", "PyObject_Malloc", "", "pymalloc"},
    collector(Runtime::V8, "libnode.", "_ZN2v87Isolate10GetCurrentEv", ""),
    collector(Runtime::Jvm, "libjvm.", "JVM_GC", "", "hotspot"),
    collector(Runtime::Sgen, "libmonosgen", "mono_gc_register_bridge_callbacks", "", "sgen"),
    collector(Runtime::Boehm, "libgc.", "GC_malloc", "", "boehm"),
    collector(Runtime::Php, "", "zend_mm_get_heap", ""),
    collector(Runtime::Ruby, "libruby", "rb_gc_stat", ""),
    collector(Runtime::DotNet, "libcoreclr.", "", ""),
    collector(Runtime::Go, "", "_cgo_topofstack", "runtime.mallocgc", "go"),
});

constexpr const char* kUnknownLayout = "but its layout is damaged or not one that memwalk knows";

bool hasConstant(const Module& module, const Image& image, std::string_view text) {
  // A larger segment is mostly embedded data. It is worth the time only to name a program's malloc.
  const uint64_t mostSearched = (module.exported("malloc") ? 256 : 16) * kMiB;
  const auto isConstant = [](const ElfView::Segment& segment) {
    return segment.type == PT_LOAD && segment.flags == PF_R;
  };
  // Older linkers put constants with the code.
  const bool apart = std::any_of(module.segments.begin(), module.segments.end(), isConstant);
  for (const ElfView::Segment& segment : module.segments) {
    if (apart ? !isConstant(segment) : segment.type != PT_LOAD) continue;
    const Range range = segment.range.clippedTo(Range::sized(segment.range.start, mostSearched));
    for (const Extent& extent : image.extentsIn(range)) {
      const Bytes bytes = extent.bytes(range);
      if (memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr) return true;
    }
  }
  return false;
}

struct Detection {
  const Signature* signature;
  std::string where;
  bool exportsMalloc;
  bool isInUse;
  bool isCertain;
};

struct Detections {
  std::vector<Detection> detections;
  std::vector<const Module*> otherMallocs;  // modules that we do not know, yet export malloc
  bool sawAllExports = true;
};

class Detector {
 public:
  Detector(const Program& program, const ReadAllocators& read, const OwnMemory& ownMemory)
      : program_(program), read_(read), ownMemory_(ownMemory) {}

  Detections run() && {
    for (const Module& module : program_.modules) {
      if (!isOfPreloadedLibrary(*module.regions.front())) examineModule(module);
    }
    // A small static program has none of musl's text.
    if (hasMuslThreads(program_.target, program_.memory)) {
      const auto* musl = std::ranges::find(kSignatures, "musl", &Signature::reader);
      found_.detections.push_back({musl, "judging by its threads"});
    }
    return std::move(found_);
  }

 private:
  std::optional<Sign> signOf(const Signature& signature, const Module& module) const {
    if (!signature.file.empty() && module.name().starts_with(signature.file)) return Sign::File;
    if (!signature.symbol.empty() && module.exported(signature.symbol)) return Sign::Symbol;
    if (module.isMain && !signature.text.empty() &&
        hasConstant(module, *program_.target.image, signature.text)) {
      return Sign::Text;
    }
    return std::nullopt;
  }

  // One allocator may have the symbols or the text of another, but not its data. So where the
  // module has been named already, only data counts.
  std::optional<Detection> detect(const Signature& signature, const Module& module,
                                  bool isNamed) const {
    const bool isUnread = !read_.contains(signature.reader);
    const bool hasData =
        isUnread && signature.isInUse != nullptr && signature.isInUse(program_, module);
    const std::optional<Sign> sign = isNamed ? std::nullopt : signOf(signature, module);
    if (!sign && !hasData) return std::nullopt;
    const bool isCertain = hasData || sign != Sign::Text;
    return Detection{
        .signature = &signature,
        .where = fmt::format("{}in {}", isCertain ? "" : "judging by text ", module.name()),
        .exportsMalloc = module.exported("malloc").has_value(),
        .isInUse = hasData || (isUnread && signature.role != Role::Collector &&
                               sign <= signature.ownsMemoryBy && ownMemory_.isHeldBy(module)),
        .isCertain = isCertain};
  }

  void examineModule(const Module& module) {
    found_.sawAllExports = found_.sawAllExports && module.exports && module.exports->isReadable();
    bool named = false;
    for (const Signature& signature : kSignatures) {
      const bool isMalloc = signature.role == Role::Malloc;
      if (std::optional<Detection> detection = detect(signature, module, named && isMalloc)) {
        found_.detections.push_back(std::move(*detection));
        named = named || isMalloc;
      }
    }
    const bool isGlibc =
        module.exported("gnu_get_libc_version") || module.exported("__tls_get_addr");
    if (!named && !isGlibc && module.exported("malloc")) found_.otherMallocs.push_back(&module);
  }

  const Program& program_;
  const ReadAllocators& read_;
  const OwnMemory& ownMemory_;
  Detections found_;
};

enum class MallocUse { InUse, NeverCalled, NotFound };

MallocUse mallocUse(const ReadAllocators& read) {
  MallocUse use = MallocUse::NotFound;
  for (const auto& entry : read) {
    const bool isRuntime =
        std::any_of(kSignatures.begin(), kSignatures.end(), [&](const Signature& known) {
          return known.reader == entry.first && known.role != Role::Malloc;
        });
    if (!isRuntime && entry.second) return MallocUse::InUse;
    if (entry.first == "glibc" || entry.first == "musl") use = MallocUse::NeverCalled;
  }
  return use;
}

// If no malloc that was read is in use, a detected allocator that could be the process's malloc is
// assumed to be it.
bool hasMissingBlocks(const Detection& detection, MallocUse use) {
  if (detection.isInUse) return true;
  if (detection.signature->role != Role::Malloc || use == MallocUse::InUse) return false;
  return use == MallocUse::NotFound || detection.exportsMalloc || !detection.isCertain;
}

// A program that has the C library linked in has its thread-local variables too.
bool lacksLibc(const Program& program) {
  const Module* main = program.mainModule();
  return main != nullptr && (main->segment(PT_INTERP) || !main->segment(PT_TLS)) &&
         std::ranges::none_of(program.target.regions, &Region::isOfLibc);
}

Caveats describeDetections(const Detections& found, const ReadAllocators& read,
                           const HeapFacts& facts, std::vector<Runtime>& runtimes) {
  const MallocUse use = mallocUse(read);
  Caveats caveats;
  std::set<const Signature*> told;
  for (const Detection& detection : found.detections) {
    const Signature& signature = *detection.signature;
    const bool isCollector = signature.role == Role::Collector;
    if (read.contains(signature.reader) || !(isCollector || hasMissingBlocks(detection, use)) ||
        !told.insert(&signature).second) {
      continue;
    }
    if (isCollector) {
      runtimes.push_back(signature.runtime);
      // A reader that has measured the heap has also said why it did not walk it.
      if (std::ranges::count(facts.areas, heapNameOf(signature.runtime), &RuntimeArea::name) != 0)
        continue;
      caveats.warn(fmt::format(
          "{} ({}) keeps a heap of its own, {}. A leak check takes all of it for roots.",
          signature.name, detection.where,
          signature.reader.empty() ? "which is not walked" : kUnknownLayout));
    } else {
      caveats.incomplete(
          fmt::format("This process allocates with {} ({}), {}. Its blocks are missing here.",
                      signature.name, detection.where,
                      signature.reader.empty() ? "which memwalk cannot read" : kUnknownLayout));
    }
  }
  return caveats;
}

}  // namespace

Caveats describeUnreadAllocators(const Program& program, const ReadAllocators& read,
                                 const HeapFacts& facts, std::vector<Runtime>& runtimes) {
  const MallocUse use = mallocUse(read);
  const OwnMemory ownMemory(program, facts);
  const Detections found = Detector(program, read, ownMemory).run();
  Caveats caveats = describeDetections(found, read, facts, runtimes);
  if (!caveats.complete) return caveats;

  // With a malloc in use, a module that exports malloc and has no memory of its own only wraps it.
  const auto other = std::ranges::find_if(found.otherMallocs, [&](const Module* module) {
    return use != MallocUse::InUse || ownMemory.isHeldBy(*module);
  });
  const bool isGo = read.contains("go") || std::ranges::count(runtimes, Runtime::Go) != 0;
  if (other != found.otherMallocs.end()) {
    caveats.incomplete(fmt::format(
        "{} has a malloc of its own, which memwalk cannot read. Its blocks are missing here.",
        (*other)->name()));
  } else if (use == MallocUse::InUse || (isGo && lacksLibc(program))) {
    return caveats;
  } else if (use == MallocUse::NotFound) {
    caveats.incomplete(
        "No glibc heap was found. The process has another allocator, or a glibc "
        "whose layout memwalk does not know, or that part of it is not in the core.");
  } else if (!found.sawAllExports) {
    caveats.incomplete(
        "The C library's malloc was never called. Without the process's symbols, memwalk "
        "cannot tell whether it has another.");
  } else {
    caveats.warn("The process has never called malloc.");
  }
  return caveats;
}

}  // namespace memwalk
