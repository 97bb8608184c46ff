#include "languages/go/globals.hpp"

namespace memwalk::go {
namespace {

constexpr unsigned kKindAttribute = 0x2900;  // these three are Go's own
constexpr unsigned kElementAttribute = 0x2902;
constexpr unsigned kRuntimeTypeAttribute = 0x2904;
constexpr unsigned kMostAliases = 4;

// DWARF's names have whole import paths, and the runtime's do not, but they end alike.
std::string_view endOf(std::string_view name) { return name.substr(name.find_last_of("./") + 1); }

// The linker writes the descriptor's address, or in later releases its offset among the types.
Shape* findShape(Entry type, const Binary& binary, uint64_t bias, Shapes& shapes) {
  for (unsigned i = 0; type && i < kMostAliases; ++i, type = type.type()) {
    Dwarf_Attribute attribute;
    Dwarf_Addr value = 0;
    if (dwarf_attr(type.die(), kRuntimeTypeAttribute, &attribute) != nullptr &&
        dwarf_formaddr(&attribute, &value) == 0 && value != 0) {
      for (const Address at : {Address{value + bias}, binary.types().start + value}) {
        Shape* shape = shapes.at(at);
        if (shape != nullptr && endOf(shape->name) == endOf(type.name())) return shape;
      }
    }
    if (type.tag() != DW_TAG_typedef || type.has(kKindAttribute)) break;
  }
  return nullptr;
}

// libdw takes no location in the form that Go's linker writes.
std::optional<uint64_t> addressOf(const Entry& variable) {
  Dwarf_Attribute attribute;
  Dwarf_Block location;
  if (dwarf_formblock(dwarf_attr(variable.die(), DW_AT_location, &attribute), &location) != 0 ||
      location.length != 1 + kWord || location.data[0] != DW_OP_addr)
    return std::nullopt;
  return load<uint64_t>(reinterpret_cast<const std::byte*>(location.data + 1));
}

// The linker drops the descriptor of a type that only variables have. Such a variable is taken
// apart by its DWARF, down to the types that have one.
class VariableReader {
 public:
  VariableReader(const Binary& binary, uint64_t bias, Walker& walker)
      : binary_(binary), bias_(bias), walker_(walker) {}

  void add(const std::string& name, Address address, Entry type) {
    if (Shape* shape = shapeOf(type)) return walker_.addVariable(name, address, *shape);
    if (name.size() > kLongestName || ++parts_ > kMostParts) return;
    for (unsigned i = 0; i < kMostAliases && type.tag() == DW_TAG_typedef && kindOf(type) == Kind{};
         ++i)
      type = type.type();
    const Kind kind = kindOf(type);
    if (kind == Kind::Struct) {
      type.forEachChild([&](const Entry& member) {
        add(name + "." + std::string(member.name()),
            address + member.number(DW_AT_data_member_location).value_or(0), member.type());
      });
    } else if (kind == Kind::Pointer || kind == Kind::Slice || kind == Kind::Channel) {
      const Entry target = kind == Kind::Pointer ? type.type() : type.reference(kElementAttribute);
      Shape* const shape = shapeOf(target);
      if (shape != nullptr) {
        walker_.addVariable(name, address, Slot{0, kind, Label::value(), shape});
      } else if (kind == Kind::Pointer) {
        statics_.push_back({name, binary_.image->pointer(address), target});
      }
    }
  }

  // What `var p = &T{}` points at is in the data too, with no name of its own.
  void addStatics() {
    for (const auto& [name, address, type] : std::exchange(statics_, {})) {
      if (binary_.hasVariable(Range::sized(address, kWord)) && !walker_.isVariable(address))
        add(name, address, type);
    }
  }

 private:
  static constexpr size_t kLongestName = 256;
  static constexpr uint64_t kMostParts = 1 << 20;

  struct Static {
    std::string name;
    Address address;
    Entry type;
  };

  static Kind kindOf(const Entry& type) {
    return static_cast<Kind>(type.number(kKindAttribute).value_or(0));
  }
  Shape* shapeOf(const Entry& type) { return findShape(type, binary_, bias_, walker_.shapes()); }

  const Binary& binary_;
  uint64_t bias_;
  Walker& walker_;
  std::vector<Static> statics_;
  uint64_t parts_ = 0;
};

}  // namespace

bool addTypedGlobals(const ModelSources& sources, const State& state, Walker& walker) {
  const Module& module = *state.binary.module;
  const ModuleSymbols::DebugInfo info = sources.symbolizer.debugInfoOf(module);
  const uint64_t bias = info.bias + module.bias;
  VariableReader reader(state.binary, bias, walker);
  bool any = false;
  for (const Entry& unit : info.units.list) {
    if (unit.number(DW_AT_language) != DW_LANG_Go) continue;
    any = true;
    unit.forEachChild([&](const Entry& entry) {
      if (entry.tag() != DW_TAG_variable || entry.name() == "runtime.allgs" ||
          entry.name() == "runtime.allgptr")
        return;
      if (const std::optional<uint64_t> address = addressOf(entry))
        reader.add(std::string(entry.name()), {*address + bias}, entry.type());
    });
  }
  reader.addStatics();
  walker.addStatics();
  return any;
}

void addOtherGlobals(const ModelSources& sources, const State& state, Walker& walker) {
  const Binary& binary = state.binary;
  const Module& module = *binary.module;
  for (const Binary::Word section : {Binary::Data, Binary::Bss}) {
    binary.forEachVariable(section, [&](Address place, Address value) {
      // The list of all goroutines would hold whatever they do.
      if (value == state.goroutineTable || !sources.index.find(value) ||
          walker.pointerBits().isScalar(place) || walker.isVariable(place))
        return;
      Step name{.kind = Step::Kind::ModuleOffset,
                .scope = std::string(module.name()),
                .number = place.value - module.bias};
      Label label = Label::value();
      if (const std::optional<Variable> symbol = sources.symbolizer.variableAt(module, place)) {
        name = {Step::Kind::Global, symbol->name};
        if (symbol->range.size() > 3 * kWord) label = Label::atOffset(place - symbol->range.start);
      }
      walker.addUntyped({std::move(name),
                         Range::sized(place, kWord),
                         {{place, value, label, PointerRole::Plain}}});
    });
  }
}

}  // namespace memwalk::go
