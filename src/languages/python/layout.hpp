#pragma once

#include <cstdint>
#include <optional>

#include "debuginfo/program.hpp"

namespace memwalk::python {

inline constexpr unsigned kOldestMinor = 8;
inline constexpr unsigned kNewestMinor = 15;
inline constexpr uint64_t kWord = 8;

// Where one release of 64-bit CPython keeps things. The offsets of objects' members are those of a
// build with the GIL: `shift` is added to each. Those that patch releases move are not here, and
// are found by evidence.
struct Layout {
  unsigned minor;
  bool isFreeThreaded;
  uint64_t shift;  // by which a free-threaded build's object header is longer

  struct Thread {
    static constexpr uint64_t kNext = 8;
    uint64_t frame;
    std::optional<uint64_t> inCFrame;  // if set, `frame` points at a struct that has it here
    uint64_t context;
  } thread;

  // An object up to 3.10, and a plain struct from 3.11.
  struct Frame {
    uint64_t previous, code, instruction, stackTop, locals;
  } frame;
  uint64_t frameInFrameObject;  // these two from 3.11
  uint64_t frameInGenerator;

  struct Code {
    uint64_t argumentCount, firstLine, constants, localNames, file, name, lineTable;
    uint64_t instructions;  // from 3.11
  } code;

  struct Function {
    uint64_t code, defaults, keywordDefaults, closure;
  } function;

  uint64_t sharedKeys;  // in a class
  uint64_t tupleItems;
  uint64_t asciiText;
  uint64_t traceback;  // in an exception

  bool isAtLeast(unsigned release) const { return minor >= release; }

  static Layout of(unsigned minor, bool isFreeThreaded);
};

// The same in every release.
namespace offset {
inline constexpr uint64_t kType = 8;
inline constexpr uint64_t kSize = 16;  // of an object with items

inline constexpr uint64_t kTypeName = 24;
inline constexpr uint64_t kBasicSize = 32;
inline constexpr uint64_t kItemSize = 40;
inline constexpr uint64_t kTypeFlags = 168;
inline constexpr uint64_t kWeakListOffset = 208;
inline constexpr uint64_t kMembers = 240;
inline constexpr uint64_t kBase = 256;
inline constexpr uint64_t kDictOffset = 288;

inline constexpr uint64_t kDictKeys = 32;
inline constexpr uint64_t kDictValues = 40;
inline constexpr uint64_t kModuleDict = 16;
inline constexpr uint64_t kCellContents = 16;
}  // namespace offset

// The interpreter in a process.
struct Runtime {
  const Module* module;
  Address state;  // _PyRuntime; null if the module's symbols cannot be read
  // Unset for a release or a word size that is not known. Its objects still get their types.
  std::optional<Layout> layout;
};

std::optional<Runtime> findRuntime(const Program& program);

}  // namespace memwalk::python
