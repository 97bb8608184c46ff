#include "languages/mono/class_types.hpp"

namespace memwalk::mono {

TypeNumber numberOfClass(const Class& type, const Target& target, Metadata& metadata,
                         TypeTable& table) {
  std::string name = metadata.nameOf(type);
  if (name.empty()) return 0;
  const Type::Kind kind = type.rank() != 0              ? Type::Kind::Array
                          : name.starts_with("System.") ? Type::Kind::Builtin
                                                        : Type::Kind::Class;
  return table.numberOf({.kind = kind,
                         .name = std::move(name),
                         .guessed = mayHaveOtherAssemblies(target),
                         .isDeclared = true});
}

}  // namespace memwalk::mono
