#include "preload/library_choice.h"

#include "preload/elf.h"

enum { kSetIdBits = 06000, kFileTypeMask = 0170000, kRegularFile = 0100000 };

// The names of the loader, the libraries and the symbols are near the start.
static bool mentions(const char* head, size_t bytes, const char* text) {
  const size_t length = __builtin_strlen(text);
  for (size_t i = 0; i + length <= bytes; ++i) {
    if (head[i] == *text && __builtin_memcmp(head + i, text, length) == 0) return true;
  }
  return false;
}

// The fields of a segment's header are read as words, since the file may be of either size.
static size_t fileSpan(const char* head, size_t bytes, uint32_t type, size_t* offset) {
  enum { kClassAt = 4 };
  const bool isWide = head[kClassAt] == 2;
  const struct {
    uint8_t tableAt, countAt, words, offsetWord, bytesWord;
  } layouts[] = {{28, 44, 8, 1, 4}, {32, 56, 14, 2, 8}}, * const layout = &layouts[isWide];
  const size_t table = *(const uint32_t*)(head + layout->tableAt);
  const size_t count = *(const uint16_t*)(head + layout->countAt);
  if (table > bytes || count * layout->words * sizeof(uint32_t) > bytes - table) return 0;
  for (size_t i = 0; i < count; ++i) {
    const uint32_t* const segment = (const uint32_t*)(head + table) + i * layout->words;
    *offset = least(segment[layout->offsetWord], bytes);
    if (segment[0] == type) return least(segment[layout->bytesWord], bytes - *offset);
  }
  return 0;
}

static enum Library libraryForElf(const char* head, size_t bytes) {
  enum { kInterpreterSegment = 3 };
  static const char* const kSanitizers[] = {"libasan.", "libtsan.", "liblsan.", "libclang_rt.",
                                            "__sanitizer_"};
  size_t offset = 0;
  size_t span = fileSpan(head, bytes, kLoadSegment, &offset);
  for (size_t i = 0; i < COUNT(kSanitizers); ++i) {
    if (mentions(head + offset, span, kSanitizers[i])) return kNoLibrary;
  }
  span = fileSpan(head, bytes, kInterpreterSegment, &offset);
  if (mentions(head + offset, span, "/ld-linux-x86-64.so")) return kLibrary64;
  return mentions(head + offset, span, "/ld-linux.so") ? kLibrary32 : kNoLibrary;
}

static enum Library examine(const char* path, int scriptsLeft);

static enum Library libraryForScript(const char* head, size_t bytes, int scriptsLeft) {
  char path[256] = "";
  size_t i = sizeof "#!" - 1;
  while (i < bytes && (head[i] == ' ' || head[i] == '\t')) ++i;
  for (size_t length = 0; i < bytes && (uint8_t)head[i] > ' ' && length + 1 < sizeof path; ++i)
    path[length++] = head[i];
  return examine(path, scriptsLeft - 1);
}

static bool raisesPrivilege(long file) {
  return (statusOf(file).mode & kSetIdBits) != 0 ||
         !isError(systemCall6(kFgetxattr, file, (long)"security.capability", 0, 0, 0, 0));
}

static enum Library examine(const char* path, int scriptsLeft) {
  enum { kHeadBytes = 512 * kKiB };
  const long file = scriptsLeft >= 0 ? openFile(path, 0) : -1;
  if (isError(file)) return kNoLibrary;
  const long memory =
      mapMemory(kHeadBytes, kReadable | kWritable, kMapPrivate | kMapAnonymous, -1, 0);
  const char* const head = pointerTo(memory);
  const bool isRegular = (statusOf(file).mode & kFileTypeMask) == kRegularFile;
  const long bytes =
      isRegular && !isError(memory) ? SYSTEM_CALL(kRead, file, head, kHeadBytes) : -1;
  enum Library library = kNoLibrary;
  if (bytes > 0 && startsWith(head, ELF_MAGIC)) {
    library = raisesPrivilege(file) ? kNoLibrary : libraryForElf(head, bytes);
  } else if (bytes > 0) {
    library = startsWith(head, "#!") ? libraryForScript(head, bytes, scriptsLeft)
                                     : examine("/bin/sh", scriptsLeft - 1);
  }
  if (!isError(memory)) SYSTEM_CALL(kMunmap, memory, kHeadBytes, 0);
  closeFile(file);
  return library;
}

enum Library libraryForPath(const char* path) {
  enum { kMostScripts = 4 };
  return examine(path, kMostScripts);
}

static const char* searchPath(void) {
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) {
    if (startsWith(*entry, "PATH=")) return *entry + sizeof "PATH=" - 1;
  }
  return "/bin:/usr/bin";
}

enum Library libraryForCommand(const char* name) {
  enum { kMayExecute = 1 };
  if (__builtin_strchr(name, '/') != NULL) return libraryForPath(name);
  for (const char* rest = searchPath();; ++rest) {
    char path[kPage] = "";
    for (size_t length = 0; *rest != ':' && *rest != '\0'; ++rest) {
      if (length + 1 < sizeof path) path[length++] = *rest;
    }
    appendText(path, sizeof path, path[0] == '\0' ? "./" : "/");
    appendText(path, sizeof path, name);
    if (!isError(SYSTEM_CALL(kAccess, path, kMayExecute, 0))) return libraryForPath(path);
    if (*rest == '\0') return kNoLibrary;
  }
}
