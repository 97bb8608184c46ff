#pragma once

#include "heap/type.hpp"
#include "languages/mono/metadata.hpp"

namespace memwalk::mono {

// Names are read from the assemblies' files, which may have been replaced since a core was written.
inline bool mayHaveOtherAssemblies(const Target& target) {
  return target.source == Target::Source::Core || target.source == Target::Source::Snapshot;
}

// The number of the type of a class's objects. 0 if its name cannot be read.
TypeNumber numberOfClass(const Class& type, const Target& target, Metadata& metadata,
                         TypeTable& table);

}  // namespace memwalk::mono
