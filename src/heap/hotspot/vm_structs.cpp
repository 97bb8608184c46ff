#include "heap/hotspot/vm_structs.hpp"

#include <fmt/core.h>

#include <array>

namespace memwalk::hotspot {
namespace {

// One exported table. Other exported variables give its stride and the offsets of its columns.
class ExportedTable {
 public:
  ExportedTable(const Module& jvm, const Memory& memory, std::string_view name)
      : jvm_(jvm), memory_(memory), name_(name) {}

  uint64_t column(std::string_view name) const {
    return variable(fmt::format("Entry{}Offset", name));
  }

  template <class Visit>
  void forEachRow(Visit visit) const {
    constexpr uint64_t kMostRows = 10'000;
    const uint64_t stride = variable("EntryArrayStride");
    const uint64_t typeName = column("TypeName");
    Address row{variable("s")};
    for (uint64_t i = 0; i < kMostRows && memory_.pointer(row + typeName); ++i, row += stride)
      visit(row, textAt(memory_, memory_.pointer(row + typeName)));
  }

 private:
  uint64_t variable(std::string_view suffix) const {
    const std::optional<Range> symbol = jvm_.exported(fmt::format("gHotSpotVM{}{}", name_, suffix));
    return symbol ? memory_.word(symbol->start) : 0;
  }

  const Module& jvm_;
  const Memory& memory_;
  std::string_view name_;
};

}  // namespace

std::string textAt(const Memory& memory, Address address) {
  std::array<std::byte, 128> bytes{};
  if (address) memory.read(address, bytes);
  return std::string(cString(bytes));
}

std::optional<VmStructs> VmStructs::find(const Program& program) {
  const Memory& memory = program.memory;
  const Module* jvm = program.findModule("gHotSpotVMStructs");
  if (jvm == nullptr) return std::nullopt;

  VmStructs structs;
  const ExportedTable fields(*jvm, memory, "Struct");
  const uint64_t name = fields.column("FieldName");
  const uint64_t typeString = fields.column("TypeString");
  const uint64_t staticFlag = fields.column("IsStatic");
  const uint64_t offset = fields.column("Offset");
  const uint64_t address = fields.column("Address");
  fields.forEachRow([&](Address row, const std::string& type) {
    const bool isStatic = memory.integer(row + staticFlag, 4).value_or(0) != 0;
    structs.fields_[type + "::" + textAt(memory, memory.pointer(row + name))] = {
        isStatic, textAt(memory, memory.pointer(row + typeString)).ends_with('*'),
        memory.word(row + (isStatic ? address : offset))};
  });
  const ExportedTable types(*jvm, memory, "Type");
  const uint64_t size = types.column("Size");
  types.forEachRow([&](Address row, const std::string& type) {
    structs.sizes_[type] = memory.word(row + size);
  });
  return structs;
}

const VmStructs::Entry* VmStructs::entry(Names names) const {
  for (const std::string_view name : names) {
    if (const auto found = fields_.find(name); found != fields_.end()) return &found->second;
  }
  return nullptr;
}

std::optional<uint64_t> VmStructs::offset(Names names) const {
  const Entry* found = entry(names);
  if (found == nullptr || found->isStatic) return std::nullopt;
  return found->offsetOrAddress;
}

Address VmStructs::place(Names names, Address object) const {
  const Entry* found = entry(names);
  if (found == nullptr || (!found->isStatic && !object)) return {};
  return (found->isStatic ? Address() : object) + found->offsetOrAddress;
}

bool VmStructs::isPointer(std::string_view name) const {
  const Entry* found = entry({name});
  return found != nullptr && found->isPointer;
}

Address VmStructs::placeOfKnownClass(std::string_view name) const {
  const std::string index = fmt::format("::{}_klass_knum", name);
  for (const auto& [field, found] : fields_) {
    if (found.isStatic && field.find(index) != std::string::npos) return {found.offsetOrAddress};
  }
  return {};
}

uint64_t VmStructs::sizeOf(std::string_view type) const {
  const auto found = sizes_.find(type);
  return found == sizes_.end() ? 0 : found->second;
}

}  // namespace memwalk::hotspot
