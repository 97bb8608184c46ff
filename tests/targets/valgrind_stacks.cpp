// One leak for each way in which Valgrind names a stack differently from memwalk.
#include <malloc.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

static void lose(void* block) {
  static void* volatile last;
  last = block;
  last = nullptr;
}

static void* volatile none;

static const struct Early {
  Early() noexcept { lose(std::malloc(77)); }
} kEarly;

void grown() { lose(std::realloc(none, 10)); }
void aligned() { lose(aligned_alloc(64, 64)); }
void paged() { lose(valloc(70)); }
void resolved() { lose(realpath(".", nullptr)); }
void copied() { lose(strdup("text")); }
void array() { lose(new int[5]); }
void unthrown() { lose(new (std::nothrow) int); }

void posix() {
  void* block = nullptr;
  if (posix_memalign(&block, 64, 65) == 0) lose(block);
}

void printed() {
  char* text = nullptr;
  if (asprintf(&text, "%d", 12345) > 0) lose(text);
}

void sorted() {
  int numbers[] = {2, 1};
  std::qsort(numbers, 2, sizeof *numbers, [](const void* /*a*/, const void* /*b*/) {
    lose(std::malloc(33));
    return 0;
  });
}

int main() {
  for (const auto leak :
       {grown, aligned, paged, resolved, copied, array, unthrown, posix, printed, sorted})
    leak();
  std::thread([] { lose(std::malloc(88)); }).join();
}
