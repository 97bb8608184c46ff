#include "questions/leaks/unserved_requests.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <cstring>

#include "layout/client_requests.h"
#include "layout/pool.h"
#include "target/annotations.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

std::optional<size_t> findBytes(Bytes code, size_t from, std::string_view wanted) {
  const void* const found =
      memmem(code.data() + from, code.size() - from, wanted.data(), wanted.size());
  if (found == nullptr) return std::nullopt;
  return static_cast<const std::byte*>(found) - code.data();
}

bool hasLeakRequests(Bytes code, unsigned wordBytes) {
  const std::string_view request =
      wordBytes == sizeof(uint64_t) ? MEMWALK_REQUEST_CODE_64 : MEMWALK_REQUEST_CODE_32;
  for (auto site = findBytes(code, 0, request); site; site = findBytes(code, *site + 1, request)) {
    if (memwalkBearsOnLeaks(reinterpret_cast<const uint8_t*>(code.data()), *site)) return true;
  }
  return false;
}

// Its requests repeat what memwalk reads from its records. Half the magic number fits an
// instruction of either word size.
bool hasPoolLibrary(Bytes file) {
  const auto half = static_cast<uint32_t>(MEMWALK_POOL_MAGIC);
  return findBytes(file, 0, asText(std::as_bytes(std::span(&half, 1)))).has_value();
}

bool needsRequestsServed(const Module& module, const Target& target) {
  const Region& first = *module.regions.front();
  const auto isNamed = [&](const char* prefix) { return module.name().starts_with(prefix); };
  if (first.isOfLibc() || first.isOfLoader() || isOfPreloadedLibrary(first) ||
      std::ranges::any_of(std::array{MEMWALK_GLIB_FILES}, isNamed))
    return false;
  const File file = target.openFile ? target.openFile(first) : File();
  if (!file || file.size() == 0) return false;
  const Mapping mapping = Mapping::readOnly(file, file.size());
  const auto hasRequests = [&](const ElfView::Segment& segment) {
    const Bytes code = slice(Bytes(mapping.bytes()), segment.fileOffset, segment.fileBytes);
    return segment.type == PT_LOAD && (segment.flags & PF_X) != 0 && !code.empty() &&
           hasLeakRequests(code, target.arch->wordBytes);
  };
  return std::ranges::any_of(module.segments, hasRequests) && !hasPoolLibrary(mapping.bytes());
}

}  // namespace

Caveats describeUnservedRequests(const Analysis& analysis) {
  const Target& target = analysis.target();
  std::vector<const Module*> served;
  for (const Address code : analysis.annotations().served)
    served.push_back(analysis.program().moduleAt(code));
  std::vector<std::string> names;
  for (const Module& module : analysis.program().modules) {
    if (std::ranges::count(served, &module) == 0 && needsRequestsServed(module, target))
      names.emplace_back(module.name());
  }
  Caveats caveats;
  if (names.empty()) return caveats;
  constexpr size_t kMostNames = 3;
  caveats.incomplete(fmt::format(
      "Valgrind's client requests in {} had no effect, so the blocks that they describe were not "
      "checked. They work under memwalk leaks -- COMMAND with stacks, in a dynamically linked "
      "x86-64 program and the libraries that it starts with. Elsewhere, build with "
      "<memwalk/valgrind.h>, or with -DNVALGRIND to check malloc's blocks alone.",
      listed(names, kMostNames)));
  return caveats;
}

}  // namespace memwalk
