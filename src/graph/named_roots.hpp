#pragma once

#include "debuginfo/symbolizer.hpp"
#include "graph/edge_reader.hpp"

namespace memwalk {

// What keeps a block alive, the best reason first. The search for holders takes them in this order,
// or a stale pointer on a stack would hide which global keeps a block.
enum class Hold : uint8_t {
  TypedGlobal,  // typed references, from a global
  TypedThread,  // the same, from a local variable
  ByObject,     // an object that is held so has a pointer to it
  Global,       // pointers, from a module's data or another mapping
  Thread,       // pointers, from a stack, a register or the C library
  Incidental,   // it is reachable, but only through a pointer into the middle of some block
  Intentional,
  Possible,
  Unknown,  // no reference leads to it, but nothing proves that it is lost
  Lost,
  Garbage,
};

// A root as the program's author would divide them: one variable, one stack.
struct NamedRoot {
  Step name;
  Hold hold;
  std::string_view family;  // for these two, see NamedVariable
  bool isAlwaysSummed = false;
  std::vector<Edge> edges;
  std::vector<Range> memory;  // where its pointers are, if they are in the target's memory

  // Its edges are one value or the fields of one, and not a collection of unrelated pointers.
  bool isVariable() const { return !name.isPhrase(); }
};

// The models' variables, and then the rest of `roots`. In a stripped module, neighbouring pointers
// that seem to be one container's count as one variable.
std::vector<NamedRoot> nameRoots(const Roots& roots, const ObjectModels& models,
                                 const TypedEdges& typed, const EdgeReader& reader,
                                 Symbolizer& symbolizer);

}  // namespace memwalk
