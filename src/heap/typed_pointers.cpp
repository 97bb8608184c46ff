#include "heap/typed_pointers.hpp"

namespace memwalk {

void TypedPointers::add(TypedPointers other) {
  const auto append = [](auto& to, auto& from) {
    to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
  };
  for (size_t chunk = 0; chunk < byChunk.size(); ++chunk)
    append(byChunk[chunk], other.byChunk[chunk]);
  append(variables, other.variables);
  append(arrays, other.arrays);
  for (size_t block = 0; block < hasOwner.size(); ++block) {
    if (other.hasOwner[block]) hasOwner[block] = true;
  }
}

}  // namespace memwalk
