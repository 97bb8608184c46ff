#include "preload/python.h"

#include "layout/python_lines.h"
#include "preload/modules.h"
#include "preload/python_threads.h"
#include "preload/state.h"
#include "preload/symbols.h"
#include "preload/unwind.h"

// Offsets in the structs of CPython 3.`minor`, in a 64-bit build.
typedef struct {
  uint8_t minor;
  uint8_t extra;     // the bytes that a free-threaded build adds to each object's header
  uint8_t topFrame;  // in a thread's state
  uint8_t previous, code, instruction, owner;              // in a frame
  uint8_t firstLine, file, name, lineTable, instructions;  // in code
} Layout;

static const Layout kLayouts[] = {
    {8, 0, 24, 24, 32, 104, 0, 40, 104, 112, 120, 0},
    {9, 0, 24, 24, 32, 104, 0, 40, 104, 112, 120, 0},
    {10, 0, 24, 24, 32, 96, 0, 40, 104, 112, 120, 0},
    {11, 0, 56, 48, 32, 56, 0, 72, 112, 128, 136, 184},
    {12, 0, 56, 8, 0, 56, 70, 68, 112, 128, 136, 192},
    {13, 0, 72, 8, 0, 56, 70, 68, 112, 128, 136, 200},
    {14, 0, 72, 8, 0, 56, 74, 68, 112, 128, 136, 208},
    {15, 0, 72, 8, 0, 56, 74, 68, 112, 128, 136, 208},
    {13, 16, 72, 8, 0, 56, 70, 84, 128, 144, 152, 216},
    {14, 16, 72, 8, 0, 56, 78, 84, 128, 144, 152, 232},
};
// In objects. A free-threaded build has them `extra` bytes further on.
enum { kTypeAt = 8, kLengthAt = 16, kHashAt = 24, kTextStateAt = 32, kBytesAt = 32 };

static struct {
  Layout at;
  uintptr_t codeType;
} python;

// Py_Version came with 3.11. Each release before it has a symbol that the previous one lacks.
static unsigned findMinorRelease(void) {
  const uint8_t* const version = findExport("Py_Version");
  if (version != NULL) return version[3] == 3 ? version[2] : 0;
  if (findExport("PyIter_Send") != NULL) return 10;
  if (findExport("PyCMethod_New") != NULL) return 9;
  return findExport("PyPickleBuffer_FromObject") != NULL ? 8 : 0;
}

static bool findLayout(void) {
  const unsigned minor = findMinorRelease();
  const bool isFreeThreaded = findExport("_Py_DecRefShared") != NULL;
  // A build that traces references has other layouts.
  if (minor < 13 && findExport("_Py_ForgetReference") != NULL) return false;
  for (size_t i = 0; i < COUNT(kLayouts); ++i) {
    python.at = kLayouts[i];
    if (python.at.minor == minor && (python.at.extra != 0) == isFreeThreaded) return true;
  }
  return false;
}

bool findPython(void) {
  python.codeType = BY_WORD_SIZE((uintptr_t)findExport("PyCode_Type"), 0);
  if (python.codeType == 0 || !findLayout() || !findPythonThreadCalls(python.at.minor))
    return false;
  const Definition evaluator = findDefinition(firstModule(), "_PyEval_EvalFrameDefault");
  if (evaluator.module == NULL) return false;
  recorder.evaluator = (Range){(uintptr_t)addressOf(evaluator), evaluator.symbol->bytes};
  recorder.interpreter = rangeOfModuleAt(addressOf(evaluator));
  return true;
}

static INLINE uint8_t byteAt(uintptr_t address) { return *(const uint8_t*)pointerTo(address); }
static INLINE int32_t intAt(uintptr_t address) { return *(const int32_t*)pointerTo(address); }

INLINE uintptr_t topOfPythonThread(uintptr_t state) { return wordAt(state + python.at.topFrame); }

INLINE uintptr_t innermostPythonFrame(uintptr_t top) {
  if (top == 0 || python.at.minor < 11 || python.at.minor > 12) return top;
  return wordAt(top + (python.at.minor == 11 ? kWord : 0));  // those two have a struct in between
}

INLINE uintptr_t pythonCallerOf(uintptr_t frame) { return wordAt(frame + python.at.previous); }

// From 3.12, a frame with no code of the program's marks each call from native code.
static INLINE bool isEntryMark(uintptr_t frame) {
  enum { kLeastNativeOwner = 3 };
  return python.at.owner != 0 && byteAt(frame + python.at.owner) >= kLeastNativeOwner;
}

static bool isEntry(uintptr_t frame) {
  enum { kIsEntryAt = 68 };
  if (python.at.minor <= 11) return python.at.minor < 11 || byteAt(frame + kIsEntryAt) != 0;
  return pythonCallerOf(frame) == 0 || isEntryMark(pythonCallerOf(frame));
}

static INLINE uintptr_t codeOf(uintptr_t frame) {
  enum { kTagBits = 3 };
  return wordAt(frame + python.at.code) & ~(uintptr_t)(python.at.minor >= 14 ? kTagBits : 0);
}

static bool isFreeThreadedSince(unsigned minor) {
  return python.at.extra != 0 && python.at.minor >= minor;
}

// From 3.14, each thread of a free-threaded build runs its own copy of the instructions. Another
// thread may replace the table of copies while it is read.
static uintptr_t instructionsOf(uintptr_t frame, uintptr_t code) {
  enum { kCopyNumberAt = 72, kCopiesAt = 224 };
  const size_t number = isFreeThreadedSince(14) ? intAt(frame + kCopyNumberAt) : 0;
  if (number == 0) return code + python.at.instructions;
  uintptr_t** const place = pointerTo(code + kCopiesAt);
  for (;;) {
    const uintptr_t* const copies = LOAD(*place);
    const uintptr_t copy = LOAD(copies[1 + number]);  // the first word is their count
    if (copies == LOAD(*place)) return copy;
  }
}

static uintptr_t offsetInCode(uintptr_t frame, uintptr_t code) {
  const uintptr_t place = frame + python.at.instruction;
  const intptr_t offset = python.at.minor >= 11
                              ? (intptr_t)(wordAt(place) - instructionsOf(frame, code))
                              : (intptr_t)intAt(place) * (python.at.minor == 10 ? 2 : 1);
  return offset < 0 ? 0 : offset;
}

static INLINE bool isLiveCode(uintptr_t code) {
  if (python.at.minor < 11) return code != 0;
  // 3.11 unlinks a frame only after releasing its code, which may run callbacks as it is freed.
  return code != 0 && (python.at.minor != 11 || wordAt(code) != 0) &&
         wordAt(code + python.at.extra + kTypeAt) == python.codeType;
}

// A new code object may reuse the address of a freed one, so its names are hashed too.
INLINE uint64_t identifyPythonFrame(uintptr_t frame) {
  const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
  if (isEntryMark(frame)) return 0;
  const uintptr_t code = codeOf(frame);
  if (UNLIKELY(!isLiveCode(code))) return 0;
  const uintptr_t file = wordAt(code + python.at.file);
  const uintptr_t name = wordAt(code + python.at.name);
  // The interpreter's own code, such as that which follows __init__.
  if (UNLIKELY(file == name)) return 0;
  // From 3.11 this is the low half of a pointer into the code.
  const uint64_t instruction = (uint32_t)intAt(frame + python.at.instruction);
  const uint64_t place = instruction << 32 | (uint32_t)intAt(code + python.at.firstLine);
  const size_t hashAt = python.at.extra + kHashAt;
  const uint64_t names = (wordAt(name + hashAt) + file) * odd + wordAt(file + hashAt);
  return ((names + code) * odd + place) << 1 | 1;
}

INLINE uint64_t hashPythonFrames(uintptr_t frame) {
  uint64_t hash = 0;
  for (size_t room = MEMWALK_RECORDED_DEPTH; frame != 0 && room != 0; --room) {
    hash = mixHash(hash ^ identifyPythonFrame(frame), 0);
    frame = pythonCallerOf(frame);
  }
  return hash;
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
  enum { kLaterStateShift = 6 };
  text += python.at.extra;
  const uint8_t state =
      intAt(text + kTextStateAt) >> (isFreeThreadedSince(14) ? kLaterStateShift : 0);
  const size_t width = state >> kWidthShift & kWidthMask;
  if ((state & kCompact) == 0 || width > sizeof(uint32_t)) return;
  const size_t header =
      python.at.minor <= 11 ? ((state & kAscii) != 0 ? 48 : 72) : ((state & kAscii) != 0 ? 40 : 56);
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
  const uintptr_t table = wordAt(code + python.at.lineTable) + python.at.extra;
  line->line = memwalkPythonLineAt(offsetInCode(frame, code), pointerTo(table + kBytesAt),
                                   wordAt(table + kLengthAt), intAt(code + python.at.firstLine),
                                   python.at.minor);
  line->isEntry = isEntry(frame);
  copyText(wordAt(code + python.at.name), line->function, sizeof line->function);
  copyText(wordAt(code + python.at.file), line->file, sizeof line->file);
}
