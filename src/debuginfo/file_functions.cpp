#include "debuginfo/file_functions.hpp"

#include <elf.h>
#include <fmt/core.h>

#include "base/mapping.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/module_symbols.hpp"
#include "target/elf_view.hpp"
#include "target/module_files.hpp"

namespace memwalk {

bool nameFunctions(const std::string& path, std::string_view buildId,
                   std::map<uint64_t, std::string>& namesByOffset) {
  const File file = openRegular(path);
  if (!file || file.size() == 0) return false;
  const Mapping contents = Mapping::readOnly(file, file.size());
  const std::optional<ElfView> view = ElfView::parse(contents.bytes());
  if (!view) return buildId.empty();
  std::string ownId;
  for (const std::byte byte : view->buildId())
    ownId += fmt::format("{:02x}", std::to_integer<int>(byte));
  // Older perfs pad a short id with zeros.
  if (!buildId.empty() && (ownId.empty() || !buildId.starts_with(ownId))) return false;

  ModuleSymbols symbols(file, path, "/");
  for (auto& [offset, name] : namesByOffset) {
    for (const ElfView::Segment& segment : view->segments) {
      if (segment.type != PT_LOAD || offset - segment.fileOffset >= segment.fileBytes) continue;
      if (const Symbol* symbol =
              symbols.functionAt(segment.range.start + (offset - segment.fileOffset)))
        name = demangled(std::string(symbol->name));
    }
  }
  return true;
}

}  // namespace memwalk
