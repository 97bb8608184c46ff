#include "languages/cxx/classes.hpp"

#include <fmt/core.h>

#include "debuginfo/demangle.hpp"
#include "languages/names.hpp"

namespace memwalk::cxx {
namespace {

std::string mangledNameOf(const Image& image, Address vtable) {
  const unsigned word = image.wordBytes();
  const std::string name = nameAt(image, image.pointer(image.pointer(vtable - word) + word));
  return name.substr(name.starts_with('*') ? 1 : 0);  // which marks a local type
}

}  // namespace

std::optional<Type> classOf(Address vtable, const Program& program) {
  const Target& target = program.target;
  const Image& image = *target.image;
  const unsigned word = image.wordBytes();
  const Address offsetToTop = vtable - 2 * word;
  if (!vtable.isAligned(word) || image.integer(offsetToTop, word) != 0U) return std::nullopt;
  const Address info = image.pointer(vtable - word);
  if (info && mangledNameOf(image, image.pointer(info)).ends_with("class_type_infoE")) {
    const std::string mangled = mangledNameOf(image, vtable);
    if (!mangled.empty()) return Type{Type::Kind::Class, tidied(demangledType(mangled))};
  }
  // Built without that information, or a core lacks the names.
  const Region* table = target.regionAt(vtable);
  const Region* code = target.regionAt(image.pointer(vtable));
  const Module* module = program.codeModuleAt(vtable);
  if (table == nullptr || table->writable || code == nullptr || !code->executable ||
      module == nullptr || (info && target.regionAt(info) == nullptr)) {
    return std::nullopt;
  }
  return Type{
      Type::Kind::Class,
      fmt::format("class with vtable {}+{}", module->name(), hex(vtable.value - module->bias)),
      true};
}

}  // namespace memwalk::cxx
