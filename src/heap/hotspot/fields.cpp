#include "heap/hotspot/fields.hpp"

namespace memwalk::hotspot {
namespace {

constexpr uint32_t kStaticAccess = 0x8;

// A field whose name and signature are still numbers of symbols.
struct FieldRecord {
  uint32_t name;
  uint32_t signature;
  uint32_t offset;
  uint32_t access;
  bool isInjected;
};

// The contents of one of HotSpot's Array<T>, which begin after a 32-bit length.
std::optional<std::vector<std::byte>> readArray(const Vm& vm, Address array,
                                                uint64_t elementBytes) {
  constexpr uint64_t kMostBytes = 2 * kMiB;
  const uint64_t size = vm.u32(array) * elementBytes;
  if (!array || size > kMostBytes) return std::nullopt;
  std::vector<std::byte> bytes(size);
  if (size != 0 && !vm.image().read(array + 4, bytes)) return std::nullopt;
  return bytes;
}

// Up to Java 20, six 16-bit numbers a field. Each generic signature adds one at the very end.
std::vector<FieldRecord> decodeTable(Bytes table) {
  constexpr uint32_t kInjected = 0x400;
  constexpr uint32_t kHasGenericSignature = 0x800;
  constexpr size_t kRecordBytes = 12;
  std::vector<FieldRecord> records;
  for (size_t at = 0, end = table.size(); at + kRecordBytes <= end; at += kRecordBytes) {
    const uint32_t access = load<uint16_t>(&table[at]);
    records.push_back({load<uint16_t>(&table[at + 2]), load<uint16_t>(&table[at + 4]),
                       load<uint32_t>(&table[at + 8]) >> 2, access, (access & kInjected) != 0});
    if ((access & kHasGenericSignature) != 0) end -= 2;
  }
  return records;
}

// HotSpot's UNSIGNED5, which has no zero byte.
uint32_t takeNumber(Bytes& stream) {
  constexpr unsigned kMostBytes = 5;
  constexpr uint32_t kLeastContinued = 192;
  uint32_t number = 0;
  for (unsigned i = 0; i < kMostBytes && !stream.empty(); ++i) {
    const auto byte = std::to_integer<uint32_t>(stream.front());
    stream = stream.subspan(1);
    number += (byte - 1) << 6 * i;
    if (byte < kLeastContinued) break;
  }
  return number;
}

// From Java 21, a stream of numbers.
std::optional<std::vector<FieldRecord>> decodeStream(Bytes stream) {
  constexpr uint32_t kInjected = 0b10;
  constexpr uint32_t kFlagsWithNumber = 0b10101;  // initialised, generic, contended
  uint64_t count = takeNumber(stream);
  count += takeNumber(stream);
  std::vector<FieldRecord> records;
  while (records.size() < count) {
    if (stream.empty()) return std::nullopt;
    FieldRecord record{takeNumber(stream), takeNumber(stream), takeNumber(stream),
                       takeNumber(stream)};
    const uint32_t flags = takeNumber(stream);
    record.isInjected = (flags & kInjected) != 0;
    for (int left = std::popcount(flags & kFlagsWithNumber); left > 0; --left) takeNumber(stream);
    records.push_back(record);
  }
  return records;
}

std::optional<std::vector<FieldRecord>> readRecords(const Vm& vm, Address klass) {
  if (const Address stream = vm.follow({"InstanceKlass::_fieldinfo_stream"}, klass)) {
    const auto bytes = readArray(vm, stream, 1);
    return bytes ? decodeStream(*bytes) : std::nullopt;
  }
  const auto bytes = readArray(vm, vm.follow({"InstanceKlass::_fields"}, klass), 2);
  return bytes ? std::optional(decodeTable(*bytes)) : std::nullopt;
}

}  // namespace

std::optional<std::vector<Field>> readFields(const Vm& vm, Address klass) {
  const std::optional<std::vector<FieldRecord>> records = readRecords(vm, klass);
  if (!records) return std::nullopt;
  const Address constants =
      vm.follow({"InstanceKlass::_constants"}, klass) + vm.structs().sizeOf("ConstantPool");
  const Address ownSymbols =
      vm.structs().place({"Symbol::_vm_symbols[0]", "vmSymbols::_symbols[0]"});
  std::vector<Field> fields;
  for (const FieldRecord& record : *records) {
    const auto symbol = [&](uint32_t number) {
      const Address table = record.isInjected ? ownSymbols : constants;
      return vm.symbolAt(vm.image().pointer(table + number * kWordBytes));
    };
    fields.push_back({symbol(record.name), symbol(record.signature), record.offset,
                      (record.access & kStaticAccess) != 0, record.isInjected});
    if (fields.back().name.empty() || fields.back().signature.empty()) return std::nullopt;
  }
  return fields;
}

std::string sourceNameOf(std::string_view name) {
  if (name.starts_with('[')) return sourceNameOfSignature(name);
  std::string text(name.substr(0, name.find("+0x")));
  std::ranges::replace(text, '/', '.');
  return text;
}

std::string sourceNameOfSignature(std::string_view signature) {
  if (signature.size() < 2) {
    for (const auto& [letter, name] : {std::pair("B", "byte"),
                                       {"C", "char"},
                                       {"D", "double"},
                                       {"F", "float"},
                                       {"I", "int"},
                                       {"J", "long"},
                                       {"S", "short"},
                                       {"Z", "boolean"}}) {
      if (signature == letter) return name;
    }
    return std::string(signature);
  }
  if (signature.front() == '[') return sourceNameOfSignature(signature.substr(1)) + "[]";
  return sourceNameOf(signature.substr(1, signature.size() - 2));
}

}  // namespace memwalk::hotspot
