#pragma once

#include "heap/hotspot/vm.hpp"

namespace memwalk::hotspot {

struct Field {
  std::string name;
  std::string signature;  // as in a class file: "J", "Ljava/lang/String;"
  uint32_t offset;        // in the object, or if it is static in its class's mirror
  bool isStatic;
  bool isInjected;  // the JVM added it, and Java cannot see it

  bool isReference() const { return signature.starts_with('L') || signature.starts_with('['); }
};

// The fields that an InstanceKlass declares itself. Nothing if its records make no sense.
std::optional<std::vector<Field>> readFields(const Vm& vm, Address klass);

// A class's internal name, or an array's signature, as Java source has it: "java.lang.String[]".
// The address that ends the name of a hidden class is left out, as it differs from run to run.
std::string sourceNameOf(std::string_view name);
std::string sourceNameOfSignature(std::string_view signature);

}  // namespace memwalk::hotspot
