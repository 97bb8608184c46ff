#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "heap/mono_class.hpp"
#include "target/target.hpp"

namespace memwalk::mono {

// A MonoClassField.
struct Field {
  Address type;
  Address name;
  uint64_t offset;  // in a boxed object, or in its class's static data
};

// Reads the names and the fields of classes. One thread uses it.
class Metadata {
 public:
  explicit Metadata(const Target& target) : target_(target), image_(*target.image) {}

  // As C# has it, with no namespaces in the arguments: System.Collections.Generic.List<Order>.
  // Empty if it cannot be read.
  std::string nameOf(const Class& type) { return nameOf(type, true, 0); }
  std::string nameOf(const Field& field);  // a property's, for its backing field
  std::string ownNameOf(const Class& type) { return text(type.name()); }
  std::string namespaceOf(Class type);
  const std::string& text(Address address);

  // Those that the class itself declares. Constants and threads' statics are left out.
  std::vector<Field> fieldsOf(const Class& owner, bool areStatic) const;

  // These take a MonoType.
  bool isReference(Address type) const;
  bool isNativePointer(Address type) const;
  std::optional<Class> classOf(Address type) const;  // of a class or a struct

 private:
  std::string nameOf(const Class& type, bool isQualified, unsigned depth);
  std::string nameOfType(Address type, unsigned depth);
  std::string argumentsOf(Address type, unsigned depth);

  const Target& target_;
  const Image& image_;
  std::unordered_map<uint64_t, std::string> texts_;
  std::unordered_map<const Region*, File> assemblies_;
  unsigned namesLeft_ = 0;  // for the arguments of the class that is being named
};

}  // namespace memwalk::mono
