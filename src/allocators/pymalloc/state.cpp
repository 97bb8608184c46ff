#include "allocators/pymalloc/state.hpp"

namespace memwalk::pymalloc {
namespace {

// The address of the first word in `range` for which `matches(address, value)`.
template <class Matches>
std::optional<Address> findWord(const Image& image, Range range, Matches matches) {
  for (const Extent& extent : image.extentsIn(range)) {
    const Range part = extent.range.clippedTo(range);
    for (Address at = part.start.alignedUp(kWordBytes); at + kWordBytes <= part.end;
         at += kWordBytes) {
      if (matches(at, Address{load<uint64_t>(extent.at(at))})) return at;
    }
  }
  return std::nullopt;
}

template <class Matches>
std::optional<Address> findVariable(const Image& image, const Module& module, Matches matches) {
  for (const Range data : module.data()) {
    if (const std::optional<Address> found = findWord(image, data, matches)) return found;
  }
  return std::nullopt;
}

// The list runs from the newest to the main one. Where its link lies depends on the release.
std::vector<Address> followInterpreters(const Image& image, Address newest, Address main) {
  constexpr uint64_t kFarthestLink = 16 * kKiB;
  constexpr size_t kMostInterpreters = 1024;
  std::vector<Address> list;
  for (uint64_t link = 0; link < kFarthestLink; link += kWordBytes) {
    list.clear();
    for (Address at = newest; at && list.size() < kMostInterpreters;
         at = image.pointer(at + link)) {
      if (at == main && !image.pointer(main + link)) return list;
      list.push_back(at);
    }
  }
  return {};
}

// Where each subinterpreter keeps what the main one keeps at `mainVariable`.
std::vector<Address> findSubinterpreterVariables(const Image& image, Range runtime,
                                                 Address mainVariable) {
  // Early in the runtime come the newest interpreter, the main one, and the next id.
  constexpr uint64_t kEarlyBytes = 4 * kKiB;
  const std::optional<Address> mainField =
      findWord(image, runtime.clippedTo(Range::sized(runtime.start, kEarlyBytes)),
               [&](Address at, Address main) {
                 const uint64_t nextId = image.word(at + kWordBytes);
                 return runtime.contains(main) && nextId > 1 && nextId <= UINT32_MAX &&
                        !runtime.contains(Address{nextId});
               });
  if (!mainField) return {};
  const Address main = image.pointer(*mainField);
  // In 3.12 an interpreter contains its state, and in 3.13 it points at it.
  const std::optional<Address> stateField =
      runtime.contains(mainVariable)
          ? std::nullopt
          : findWord(image, {main, runtime.end}, [&](Address /*at*/, Address state) {
              return state + kRingHeadsBytes == mainVariable;
            });
  if (!stateField && !runtime.contains(mainVariable)) return {};

  std::vector<Address> variables;
  for (const Address interpreter :
       followInterpreters(image, image.pointer(*mainField - kWordBytes), main)) {
    variables.push_back(stateField
                            ? image.pointer(interpreter + (*stateField - main)) + kRingHeadsBytes
                            : interpreter + (mainVariable - main));
  }
  std::reverse(variables.begin(), variables.end());
  return variables;
}

// The head of an empty ring links to the pool header that it pretends to be a part of.
bool areEmptyRings(const Image& image, Address heads) {
  for (Address head = heads; head < heads + kRingHeadsBytes; head += kRingHeadBytes) {
    const Address self = head - PoolHeader::kNextPool;
    if (image.pointer(head) != self || image.pointer(head + kWordBytes) != self) return false;
  }
  return true;
}

// 3.13 sets up its rings only as it starts, which is also when `type` gets its base classes.
bool hasNeverStarted(const Image& image, const Module& python) {
  constexpr uint64_t kTypeBases = 336;
  const std::optional<Range> type = python.exported("PyType_Type");
  return type && image.integer(type->start + kTypeBases, kWordBytes) == 0U;
}

}  // namespace

bool isInterpreter(const Module& module) {
  if (module.exports && module.exports->isReadable()) {
    return module.exported("PyObject_Malloc").has_value();
  }
  // libpython3.so is only a stub.
  return module.name().starts_with("python") ||
         (module.name().starts_with("libpython") && module.name() != "libpython3.so");
}

std::vector<ArenaTable> findArenaTables(const Image& image, const Module& python) {
  std::vector<ArenaTable> tables;
  const auto add = [&](Address start) {
    const auto isSame = [&](const ArenaTable& table) { return table.start == start; };
    if (std::any_of(tables.begin(), tables.end(), isSame)) return false;
    std::optional<ArenaTable> table = readArenaTable(image, start);
    if (table) tables.push_back(std::move(*table));
    return table.has_value();
  };
  const Range module = python.range();
  const std::optional<Address> variable =
      findVariable(image, python, [&](Address /*at*/, Address start) {
        return start && start.isAligned(kSizeStep) && !module.contains(start) &&
               image.extentAt(start) != nullptr && add(start);
      });
  const std::optional<Range> runtime = python.exported("_PyRuntime");
  if (variable && runtime) {
    for (const Address other : findSubinterpreterVariables(image, *runtime, *variable)) {
      add(image.pointer(other));
    }
  }
  return tables;
}

bool isUnused(const Image& image, const Module& python) {
  // A free-threaded build has mimalloc instead.
  return python.exported("_Py_DecRefShared") || hasNeverStarted(image, python) ||
         findVariable(image, python, [&](Address at, Address link) {
           return link + PoolHeader::kNextPool == at && areEmptyRings(image, at);
         });
}

}  // namespace memwalk::pymalloc
