#include "heap/unread_allocators.hpp"

#include <elf.h>

#include <array>
#include <cstring>
#include <set>

#include "base/error.hpp"
#include "heap/jemalloc/jemalloc.hpp"
#include "heap/mimalloc/use.hpp"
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
  bool (*isInUse)(const Site&, const Module&);
  // Given this sign or a stronger one, any memory that the module holds counts as the allocator's.
  Sign ownsMemoryBy = Sign::Symbol;
};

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
    {"V8", Role::Collector, "libnode.", "_ZN2v87Isolate10GetCurrentEv", ""},
    {"the JVM", Role::Collector, "libjvm.", "JVM_GC", ""},
    {"Mono's SGen", Role::Collector, "libmonosgen", "mono_gc_register_bridge_callbacks", ""},
    {"the Boehm collector", Role::Collector, "libgc.", "GC_malloc", "", "boehm"},
    {".NET", Role::Collector, "libcoreclr.", "", ""},
    {"Go", Role::Collector, "", "_cgo_topofstack", "runtime.mallocgc"},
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

struct Sighting {
  const Signature* signature;
  std::string where;
  bool exportsMalloc;
  bool isInUse;
  bool isCertain;
};

struct Survey {
  std::vector<Sighting> sightings;
  std::vector<const Module*> otherMallocs;  // modules that we do not know, yet export malloc
  bool sawAllExports = true;
};

class Surveyor {
 public:
  Surveyor(const Site& site, const ReadAllocators& read, const OwnMemory& ownMemory)
      : site_(site), read_(read), ownMemory_(ownMemory) {}

  Survey run() && {
    for (const Module& module : site_.modules) {
      if (!isOfPreloadedLibrary(*module.regions.front())) surveyModule(module);
    }
    // A small static program has none of musl's text.
    if (hasMuslThreads(site_.target, site_.memory)) {
      const auto* musl = std::ranges::find(kSignatures, "musl", &Signature::reader);
      survey_.sightings.push_back({musl, "judging by its threads"});
    }
    return std::move(survey_);
  }

 private:
  std::optional<Sign> signOf(const Signature& signature, const Module& module) const {
    if (!signature.file.empty() && module.name().starts_with(signature.file)) return Sign::File;
    if (!signature.symbol.empty() && module.exported(signature.symbol)) return Sign::Symbol;
    if (module.isMain && !signature.text.empty() &&
        hasConstant(module, *site_.target.image, signature.text)) {
      return Sign::Text;
    }
    return std::nullopt;
  }

  // One allocator may have the symbols or the text of another, but not its data. So where the
  // module has been named already, only data counts.
  std::optional<Sighting> sight(const Signature& signature, const Module& module,
                                bool isNamed) const {
    const bool isUnread = !read_.contains(signature.reader);
    const bool hasData =
        isUnread && signature.isInUse != nullptr && signature.isInUse(site_, module);
    const std::optional<Sign> sign = isNamed ? std::nullopt : signOf(signature, module);
    if (!sign && !hasData) return std::nullopt;
    const bool isCertain = hasData || sign != Sign::Text;
    return Sighting{
        .signature = &signature,
        .where = fmt::format("{}in {}", isCertain ? "" : "judging by text ", module.name()),
        .exportsMalloc = module.exported("malloc").has_value(),
        .isInUse = hasData || (isUnread && signature.role != Role::Collector &&
                               sign <= signature.ownsMemoryBy && ownMemory_.isHeldBy(module)),
        .isCertain = isCertain};
  }

  void surveyModule(const Module& module) {
    survey_.sawAllExports = survey_.sawAllExports && module.exports && module.exports->isReadable();
    bool named = false;
    for (const Signature& signature : kSignatures) {
      const bool isMalloc = signature.role == Role::Malloc;
      if (std::optional<Sighting> sighting = sight(signature, module, named && isMalloc)) {
        survey_.sightings.push_back(std::move(*sighting));
        named = named || isMalloc;
      }
    }
    const bool isGlibc =
        module.exported("gnu_get_libc_version") || module.exported("__tls_get_addr");
    if (!named && !isGlibc && module.exported("malloc")) survey_.otherMallocs.push_back(&module);
  }

  const Site& site_;
  const ReadAllocators& read_;
  const OwnMemory& ownMemory_;
  Survey survey_;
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

// With no other malloc in use, one that may be the process's is taken to be that.
bool hasMissingBlocks(const Sighting& sighting, MallocUse use) {
  if (sighting.isInUse) return true;
  if (sighting.signature->role != Role::Malloc || use == MallocUse::InUse) return false;
  return use == MallocUse::NotFound || sighting.exportsMalloc || !sighting.isCertain;
}

Caveats describeSightings(const Survey& survey, const ReadAllocators& read,
                          std::vector<std::string>& runtimes) {
  const MallocUse use = mallocUse(read);
  Caveats caveats;
  std::set<const Signature*> told;
  for (const Sighting& sighting : survey.sightings) {
    const Signature& signature = *sighting.signature;
    const bool isCollector = signature.role == Role::Collector;
    if (read.contains(signature.reader) || !(isCollector || hasMissingBlocks(sighting, use)) ||
        !told.insert(&signature).second) {
      continue;
    }
    if (isCollector) {
      runtimes.emplace_back(signature.name);
      caveats.warn(fmt::format(
          "{} ({}) keeps a heap of its own, {}. A leak check takes all of it for roots.",
          signature.name, sighting.where,
          signature.reader.empty() ? "which is not walked" : kUnknownLayout));
    } else {
      caveats.incomplete(fmt::format(
          "This process allocates with {} ({}), {}. Its blocks are missing here.", signature.name,
          sighting.where, signature.reader.empty() ? "which memwalk cannot read" : kUnknownLayout));
    }
  }
  return caveats;
}

}  // namespace

Caveats describeUnreadAllocators(const Site& site, const ReadAllocators& read,
                                 const HeapFacts& facts, std::vector<std::string>& runtimes) {
  const MallocUse use = mallocUse(read);
  const OwnMemory ownMemory(site, facts);
  const Survey survey = Surveyor(site, read, ownMemory).run();
  Caveats caveats = describeSightings(survey, read, runtimes);
  if (!caveats.complete) return caveats;

  // With a malloc in use, a module that exports malloc and has no memory of its own only wraps it.
  const auto other = std::ranges::find_if(survey.otherMallocs, [&](const Module* module) {
    return use != MallocUse::InUse || ownMemory.isHeldBy(*module);
  });
  if (other != survey.otherMallocs.end()) {
    caveats.incomplete(fmt::format(
        "{} has a malloc of its own, which memwalk cannot read. Its blocks are missing here.",
        (*other)->name()));
  } else if (use == MallocUse::InUse) {
    return caveats;
  } else if (use == MallocUse::NotFound) {
    caveats.incomplete(
        "No glibc heap was found. The process has another allocator, or a glibc "
        "whose layout memwalk does not know, or that part of it is not in the core.");
  } else if (!survey.sawAllExports) {
    caveats.incomplete(
        "The C library's malloc was never called. Without the process's symbols, memwalk "
        "cannot tell whether it has another.");
  } else {
    caveats.warn("The process has never called malloc.");
  }
  return caveats;
}

}  // namespace memwalk
