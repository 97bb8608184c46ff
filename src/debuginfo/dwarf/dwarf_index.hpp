#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "debuginfo/dwarf/entry.hpp"

namespace memwalk {

enum class SourceLanguage : uint8_t { C, Cxx, Rust };

// What one pass over a module's DWARF finds, so that the rest can be read only where it is needed.
// Addresses are those of the DWARF.
class DwarfIndex {
 public:
  // A global, a function's static or a thread-local.
  struct Variable {
    Entry entry;
    uint64_t address;  // of a thread-local: its offset in the module's TLS
    bool isThreadLocal;
  };

  explicit DwarfIndex(std::vector<Entry> units);

  // Line tables alone, and assembly, have none.
  bool hasStructs() const { return !byName_.empty(); }
  // By address.
  const std::vector<Variable>& variables() const { return variables_; }
  Entry variableAt(uint64_t address) const;
  Entry functionAt(Address code) const;
  SourceLanguage languageOf(const Entry& entry) const;

  // The namespace, class or function that declares `entry`.
  Entry scopeOf(const Entry& entry) const;
  // "net::Server::Impl". A scope with no name is left out.
  std::string qualifiedName(const Entry& entry) const;

  // The definitions of structs and unions with this name, which has no scope.
  std::vector<Entry> definitionsOf(std::string_view name) const;
  // This one reads each unit again.
  Entry findTypedef(std::string_view name) const;
  // The structs of `least` to `most` bytes that a program allocates itself, each once. That leaves
  // out the standard library's, but for the blocks of Rust's Rc and Arc.
  std::vector<Entry> structsOfSize(uint64_t least, uint64_t most) const;

 private:
  static constexpr uint32_t kNoScope = UINT32_MAX;

  // A namespace, the definition of a struct, or a function.
  struct Scope {
    const std::byte* start;
    const std::byte* last;  // the last entry inside it that matters
    uint32_t parent;
    uint32_t unit;
  };
  // Of a struct.
  struct Definition {
    uint32_t key;  // a hash of its name, or else its size
    uint32_t scope;
    auto operator<=>(const Definition&) const = default;
  };
  struct Function {
    Range range;
    const std::byte* place;
    Dwarf_CU* unit;
  };
  struct Context {
    uint32_t scope = kNoScope;
    unsigned depth = 0;
    bool isInLibrary = false;
  };

  // These two return the last entry that they noted, or null.
  const std::byte* addChildren(const Entry& parent, Context context);
  const std::byte* add(const Entry& entry, Context context);
  uint32_t addScope(const Entry& entry, Context context);
  void addDefinition(const Entry& entry, uint32_t scope, bool isInLibrary);
  void addVariable(const Entry& entry);
  Entry entryOf(uint32_t scope) const;

  std::vector<Entry> units_;
  std::vector<uint32_t> firstScopes_;  // by unit, and one more
  std::unordered_map<Dwarf_CU*, uint32_t> unitNumbers_;
  std::vector<Scope> scopes_;
  std::vector<Definition> byName_;
  std::vector<Definition> bySize_;
  std::vector<Function> functions_;
  std::vector<Variable> variables_;
  SourceLanguage usualLanguage_ = SourceLanguage::C;  // for the units that do not say
};

// Whether a qualified name, or its first scope, is of C++'s or Rust's standard library.
bool isLibraryName(std::string_view name, SourceLanguage language);

}  // namespace memwalk
