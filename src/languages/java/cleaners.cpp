#include "languages/java/cleaners.hpp"

#include "base/error.hpp"
#include "base/units.hpp"

namespace memwalk::java {
namespace {

Step nameOfCleaners() { return {Step::Kind::Other, "cleaners of garbage"}; }

}  // namespace

bool freesNativeMemory(const hotspot::Class& type) {
  return type.name == "java.nio.DirectByteBuffer$Deallocator" ||
         type.name == "java.util.zip.Inflater$InflaterZStreamRef" ||
         type.name == "java.util.zip.Deflater$DeflaterZStreamRef";
}

TypedPointers::Variable rootOfCleaners(std::span<const std::vector<Address>> actions) {
  TypedPointers::Variable root{nameOfCleaners()};
  for (const std::vector<Address>& some : actions) {
    for (const Address action : some)
      root.pointers.push_back({{}, action, Label::element(), PointerRole::Weak});
  }
  return root;
}

ModelFinding findingOfCleaners() {
  return {
      .finding = "native-garbage",
      .root = nameOfCleaners(),
      .describe =
          [](uint64_t bytes) {
            return fmt::format(
                "{} of native memory belongs to direct buffers or zlib streams that are garbage. "
                "It is freed only when they are collected, and it does not count towards -Xmx.",
                formatBytes(bytes));
          },
      .remedies = {"For direct buffers, reuse them, or set -XX:MaxDirectMemorySize, at which the "
                   "JVM collects.",
                   "Call end() on each Inflater and Deflater, and close their streams."}};
}

}  // namespace memwalk::java
