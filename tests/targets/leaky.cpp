// Holds blocks as C++ programs do, by pointers into them, and loses some objects.
//
//   leaky [exit] [more]
#include <string>

#include "target.h"

struct Reader {
  virtual ~Reader() = default;
  virtual int read() { return 1; }
};
struct Writer {
  virtual ~Writer() = default;
  virtual int write() { return 2; }
};
struct Pipe : Reader, Writer {};

struct Element {
  ~Element() { escape(this); }
  char bytes[13];
};

struct Session {
  virtual ~Session() = default;
  std::string name = "a secret \x1b[31m that is too long to lie in the string";
  void* shared = nullptr;
};
struct Request {
  virtual ~Request() = default;
  void* shared = nullptr;
};
struct Novelty {
  virtual ~Novelty() = default;
};

struct Embedding {
  long before[5];
  void* next;
  long after[9];
};

enum { kEach = 40 };
void* held[4][kEach];
void* embedded;
void* unlike[3];

static void* afterWords(size_t bytes, uint64_t first, uintptr_t second, size_t offset) {
  auto* words = static_cast<uintptr_t*>(calloc(1, bytes));
  memcpy(words, &first, sizeof first);
  if (second != 0) words[1] = second;
  return reinterpret_cast<char*>(words) + offset;
}

NOINLINE static void hold() {
  const size_t word = sizeof(void*);
  for (size_t i = 0; i < kEach; ++i) {
    const size_t size = i + 1 < kEach ? 1 + 7 * i : 300000;  // rounded by every amount
    held[0][i] = new Element[size]();
    held[1][i] = static_cast<Writer*>(new Pipe);
    held[2][i] = afterWords(8 + size, size, 0, 8);
    held[3][i] = afterWords(3 * word + size + 1, size / 2, size, 3 * word);
  }
  // Too few to be sure that this is how they are meant to be held.
  for (int i = 0; i < 5; ++i) {
    auto* node = new Embedding();
    node->next = embedded;
    embedded = &node->next;
  }
  unlike[0] = afterWords(200, 1000, 0, word);
  unlike[1] = afterWords(200, 0, 0, 8);
  unlike[2] = afterWords(200, 5, 20, 3 * word);
}

NOINLINE static void lose(bool more) {
  void* shared = calloc(1, 500);
  for (int i = 0; i < (more ? 5 : 3); ++i) {
    auto* session = new Session;
    session->shared = shared;
    escape(session);
  }
  auto* request = new Request;
  request->shared = shared;
  escape(request);
  if (more) escape(new Novelty);
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  hold();
  lose(hasWord(argc, argv, "more"));
  scrub();
  if (!hasWord(argc, argv, "exit")) announceAndWait();
}
