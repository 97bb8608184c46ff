#include "preload/python.h"

#include "layout/python_lines.h"
#include "preload/symbols.h"

enum { kOldestMinor = 8, kNewestMinor = 15 };

// Offsets in CPython's structs, for 64-bit builds that have the GIL.
typedef struct {
  uint8_t topFrame;                                        // in a thread's state
  uint8_t previous, code, instruction, owner;              // in a frame
  uint8_t firstLine, file, name, lineTable, instructions;  // in code
} Layout;

static const Layout kLayouts[kNewestMinor - kOldestMinor + 1] = {
    {24, 24, 32, 104, 0, 40, 104, 112, 120, 0},   // 3.8
    {24, 24, 32, 104, 0, 40, 104, 112, 120, 0},   // 3.9
    {24, 24, 32, 96, 0, 40, 104, 112, 120, 0},    // 3.10
    {56, 48, 32, 56, 0, 72, 112, 128, 136, 184},  // 3.11
    {56, 8, 0, 56, 70, 68, 112, 128, 136, 192},   // 3.12
    {72, 8, 0, 56, 70, 68, 112, 128, 136, 200},   // 3.13
    {72, 8, 0, 56, 74, 68, 112, 128, 136, 208},   // 3.14
    {72, 8, 0, 56, 74, 68, 112, 128, 136, 208},   // 3.15
};
enum { kTypeAt = 8, kLengthAt = 16, kHashAt = 24, kTextStateAt = 32, kBytesAt = 32 };

static struct {
  unsigned minor;
  Layout at;
  uintptr_t codeType;
  uintptr_t (*runningThread)(void);  // before 3.12, whichever thread has the GIL
  uintptr_t (*ownThread)(void);
} python;

static void* findExport(const char* name) { return addressOf(findDefinition(firstModule(), name)); }

// Py_Version came with 3.11. Each release before it has a symbol that the last one lacks.
static unsigned findMinorRelease(void) {
  const uint8_t* const version = findExport("Py_Version");
  if (version != NULL) return version[3] == 3 ? version[2] : 0;
  if (findExport("PyIter_Send") != NULL) return 10;
  if (findExport("PyCMethod_New") != NULL) return 9;
  return findExport("PyPickleBuffer_FromObject") != NULL ? 8 : 0;
}

bool findPython(void) {
  python.codeType = BY_WORD_SIZE((uintptr_t)findExport("PyCode_Type"), 0);
  if (python.codeType == 0) return false;
  python.minor = findMinorRelease();
  // Free-threaded builds, and those that trace references, have other layouts.
  if (python.minor < kOldestMinor || python.minor > kNewestMinor ||
      findExport("_Py_DecRefShared") != NULL ||
      (python.minor < 13 && findExport("_Py_ForgetReference") != NULL)) {
    return false;
  }
  python.at = kLayouts[python.minor - kOldestMinor];
  python.runningThread =
      findExport(python.minor >= 13 ? "PyThreadState_GetUnchecked" : "_PyThreadState_UncheckedGet");
  python.ownThread = findExport("PyGILState_GetThisThreadState");
  return python.runningThread != NULL && python.ownThread != NULL;
}

static INLINE uint8_t byteAt(uintptr_t address) { return *(const uint8_t*)pointerTo(address); }
static INLINE int32_t intAt(uintptr_t address) { return *(const int32_t*)pointerTo(address); }

INLINE uintptr_t innermostPythonFrame(void) {
  const uintptr_t thread = python.runningThread();
  if (thread == 0 || (python.minor < 12 && thread != python.ownThread())) return 0;
  const uintptr_t top = wordAt(thread + python.at.topFrame);
  if (top == 0 || python.minor < 11 || python.minor > 12) return top;
  return wordAt(top + (python.minor == 11 ? kWord : 0));  // those two have a struct in between
}

INLINE uintptr_t pythonCallerOf(uintptr_t frame) { return wordAt(frame + python.at.previous); }

// From 3.12, a frame with no code of the program's marks each call from native code.
static INLINE bool isEntryMark(uintptr_t frame) {
  enum { kLeastNativeOwner = 3 };
  return python.at.owner != 0 && byteAt(frame + python.at.owner) >= kLeastNativeOwner;
}

static bool isEntry(uintptr_t frame) {
  enum { kIsEntryAt = 68 };
  if (python.minor <= 11) return python.minor < 11 || byteAt(frame + kIsEntryAt) != 0;
  return pythonCallerOf(frame) == 0 || isEntryMark(pythonCallerOf(frame));
}

static INLINE uintptr_t codeOf(uintptr_t frame) {
  enum { kTagBits = 3 };
  return wordAt(frame + python.at.code) & ~(uintptr_t)kTagBits;
}

static uintptr_t offsetInCode(uintptr_t frame, uintptr_t code) {
  const uintptr_t place = frame + python.at.instruction;
  const intptr_t offset = python.minor >= 11
                              ? (intptr_t)(wordAt(place) - code - python.at.instructions)
                              : (intptr_t)intAt(place) * (python.minor == 10 ? 2 : 1);
  return offset < 0 ? 0 : offset;
}

// Code that was freed may have a successor at its address, so its names count too.
INLINE uint64_t identifyPythonFrame(uintptr_t frame) {
  const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
  const uintptr_t code = isEntryMark(frame) ? 0 : codeOf(frame);
  // 3.11 unlinks a frame only after releasing its code, which may run callbacks as it is freed.
  if (code == 0 || wordAt(code) == 0 || wordAt(code + kTypeAt) != python.codeType) return 0;
  const uintptr_t file = wordAt(code + python.at.file);
  const uintptr_t name = wordAt(code + python.at.name);
  if (file == name) return 0;  // the interpreter's own code, such as that which follows __init__
  // From 3.11 this is the low half of a pointer into the code.
  const uint64_t instruction = (uint32_t)intAt(frame + python.at.instruction);
  const uint64_t place = instruction << 32 | (uint32_t)intAt(code + python.at.firstLine);
  const uint64_t names = (wordAt(name + kHashAt) + file) * odd + wordAt(file + kHashAt);
  return (((names + code) * odd + place) * odd) | 1;
}

static size_t encodedBytes(uint32_t point) {
  return point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
}

static void encode(uint32_t point, char* into) {
  const size_t bytes = encodedBytes(point);
  for (size_t i = bytes - 1; i != 0; --i, point >>= 6) into[i] = (char)(0x80 | (point & 0x3f));
  into[0] = (char)(bytes == 1 ? point : 0xff00 >> bytes | point);
}

// Copies as much of the end of a str as fits, in UTF-8.
static void copyText(uintptr_t text, char* into, size_t room) {
  enum { kWidthShift = 2, kWidthMask = 7, kCompact = 1 << 5, kAscii = 1 << 6 };
  const uint8_t state = byteAt(text + kTextStateAt);
  const size_t width = state >> kWidthShift & kWidthMask;
  if ((state & kCompact) == 0 || width > sizeof(uint32_t)) return;
  const size_t header =
      python.minor <= 11 ? ((state & kAscii) != 0 ? 48 : 72) : ((state & kAscii) != 0 ? 40 : 56);
  size_t start = room - 1;
  for (size_t i = wordAt(text + kLengthAt); i-- != 0;) {
    uint32_t point = 0;
    for (size_t part = width; part-- != 0;)
      point = point << 8 | byteAt(text + header + i * width + part);
    if (encodedBytes(point) > start) break;
    start -= encodedBytes(point);
    encode(point, into + start);
  }
  for (size_t i = 0; i < room; ++i) into[i] = start + i < room ? into[start + i] : 0;
}

void describePythonFrame(uintptr_t frame, struct MemwalkRecordedPythonLine* line) {
  const uintptr_t code = codeOf(frame);
  const uintptr_t table = wordAt(code + python.at.lineTable);
  line->line = memwalkPythonLineAt(offsetInCode(frame, code), pointerTo(table + kBytesAt),
                                   wordAt(table + kLengthAt), intAt(code + python.at.firstLine),
                                   python.minor);
  line->isEntry = isEntry(frame);
  copyText(wordAt(code + python.at.name), line->function, sizeof line->function);
  copyText(wordAt(code + python.at.file), line->file, sizeof line->file);
}
