// Allocates in the way that its first argument names. The sizes tell the blocks apart.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void* mallocx(size_t, int);
extern "C" [[gnu::weak]] size_t xallocx(void*, size_t, size_t, int);
extern "C" [[gnu::weak]] void* tc_malloc(size_t);
extern "C" [[gnu::weak]] int tc_posix_memalign(void**, size_t, size_t);
extern "C" [[gnu::weak]] void* mi_malloc(size_t);
extern "C" [[gnu::weak]] int mi_posix_memalign(void**, size_t, size_t);
extern "C" [[gnu::weak]] char* mi_strndup(const char*, size_t);
extern "C" [[gnu::weak]] void* mi_reallocf(void*, size_t);
// NOLINTEND(readability-identifier-naming)

namespace {

void* volatile sink;
volatile size_t tooMuch = SIZE_MAX - 99999;
constexpr size_t kPage = 4096;

[[gnu::noinline]] void* keep(size_t size) {
  void* const block = malloc(size);
  sink = block;
  return block;
}

[[gnu::noinline]] void descend(int depth, size_t size) {
  volatile char* const varying = static_cast<char*>(alloca(depth % 3 * 16 + 1));
  depth == 0 ? void(keep(size)) : descend(depth - 1, size);
  *varying = 0;
}

[[gnu::noinline]] void realign(int bytes) {
  alignas(128) volatile char aligned = 0;
  volatile char* const varying = static_cast<char*>(alloca(bytes));
  keep(5006);
  *varying = aligned;
}

void onSignals() {
  static std::array<char, 1 << 16> other;
  const stack_t stack{.ss_sp = other.data(), .ss_size = other.size()};
  sigaltstack(&stack, nullptr);
  for (const int flags : {0, SA_SIGINFO, SA_ONSTACK}) {
    struct sigaction action {};
    action.sa_handler = [](int) { descend(2, 5001); };
    action.sa_flags = flags;
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
  }
}

void inCoroutine() {
  ucontext_t outer;
  ucontext_t inner;
  getcontext(&inner);
  std::vector<char> stack(1 << 16);
  inner.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  inner.uc_link = &outer;
  makecontext(
      &inner, [] { descend(3, 5003); }, 0);
  swapcontext(&outer, &inner);
}

void stacks() {
  onSignals();
  try {
    struct Guard {
      ~Guard() { keep(5002); }
    } const guard;
    throw 1;
  } catch (int) {
    keep(5002);
  }
  descend(300, 5004);
  std::thread([] { descend(100, 5005); }).join();
  for (int i = 1; i < 40; ++i) realign(i * 9), descend(i * 7 % 11, 5006);
}

// Each bit pair of `path` picks the next frame's shape, so many stacks end at one address.
[[gnu::noinline]] void wander(uint32_t path);

[[gnu::noinline]] void wanderRealigned(uint32_t path) {
  alignas(64) volatile char aligned = 0;
  volatile char* const varying = static_cast<char*>(alloca(path % 5 * 16 + 1));
  wander(path);
  *varying = aligned;
}

[[gnu::noinline]] void wanderVarying(uint32_t path) {
  volatile char* const varying = static_cast<char*>(alloca(path % 3 * 16 + 1));
  wander(path);
  *varying = 0;
}

void wander(uint32_t path) {
  if (path == 0) return free(keep(16));
  if (path % 4 == 0) wanderRealigned(path / 4), sink = nullptr;
  if (path % 4 == 1) wanderVarying(path / 4), sink = nullptr;
  if (path % 4 == 2) wander(path / 4), sink = nullptr;
  if (path % 4 == 3) wander(path / 4), tooMuch = 0;
}

// More stacks than a thread's stack cache holds. The second thread inherits the first one's state.
void wanderings() {
  const auto work = [](unsigned seed) {
    std::minstd_rand random(seed);
    for (int i = 0; i < 60000; ++i) wander(random() % (i % 2 == 0 ? 200 : 12000));
  };
  work(1);
  for (const unsigned seed : {2, 3}) std::thread(work, seed).join();
}

void reload(char** plugins) {
  for (int i = 0; i < 2000; ++i) wander(0);  // gives the thread a stack cache
  for (int round = 0; round < 100; ++round) {
    void* const plugin = dlopen(plugins[round % 2], RTLD_NOW);
    const auto allocate = reinterpret_cast<void* (*)(size_t)>(dlsym(plugin, "allocate"));
    for (volatile int i = 0; i < 3; i = i + 1) sink = allocate(5010 + round % 2);
    dlclose(plugin);
  }
}

void calls() {
  sink = calloc(2, 2510);
  sink = realloc(keep(5021), 5022);
  sink = realloc(keep(5023), tooMuch);
  sink = memalign(64, 5024);
  sink = new char[5025];
  sink = new char[5026];
  delete[] static_cast<char*>(sink);
  free(keep(5027));
  if (mallocx != nullptr) sink = mallocx(5028, 0);
  if (tc_malloc != nullptr) sink = tc_malloc(5028);
  if (mi_malloc != nullptr) sink = mi_malloc(5028);
  std::array<void*, 2000> small{};
  for (size_t i = 0; i < small.size(); ++i) small[i] = keep(i % 2 == 0 ? 3 : 27);
  for (size_t i = 0; i < small.size(); i += 4) free(small[i]), free(small[i + 1]);
}

// The calls that return something other than a block of the size asked for.
void oddCalls() {
  if (const auto align = tc_posix_memalign != nullptr ? tc_posix_memalign : mi_posix_memalign) {
    void* block = nullptr;
    if (align(&block, 64, 5040) != 0 || align(&block, 3, 5041) != EINVAL) abort();
    if (align(&block, 64, tooMuch) != ENOMEM) abort();
  }
  if (mi_strndup != nullptr) {
    sink = mi_strndup(std::string(6000, 'x').c_str(), 5041);
    sink = mi_reallocf(keep(5043), tooMuch);
  }
  if (xallocx != nullptr) {
    xallocx(keep(5044), 5045, 0, 0);
    xallocx(keep(5046), 1 << 20, 0, 0);
  }
}

void mappings() {
  const auto map = [](size_t pages) {
    return static_cast<char*>(
        mmap(nullptr, pages * kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  };
  munmap(map(100) + 11 * kPage, 2 * kPage);
  sink = mremap(map(5), 5 * kPage, 300 * kPage, MREMAP_MAYMOVE);
  munmap(map(7), 7 * kPage);
}

void peak() {
  std::vector<void*> blocks(1000);
  std::vector<std::thread> threads;
  for (size_t i = 0; i < 20; ++i)
    threads.emplace_back(
        [&, i] { std::generate_n(&blocks[i * 50], 50, [] { return keep(10000); }); });
  for (std::thread& thread : threads) thread.join();
  for (void* block : blocks) free(block);
  for (int i = 0; i < 100; ++i) keep(10001);
}

void forks() {
  void* const block = keep(5030);
  for (const bool isRaw : {false, true}) {
    if ((isRaw ? syscall(SYS_fork) : fork()) == 0) free(block), keep(5031), _exit(0);
    int status = 0;
    if (wait(&status) < 0 || status != 0) abort();
  }
  if (vfork() == 0) execl("/bin/true", "true", nullptr), _exit(1);
  wait(nullptr);
  execl("/", "fails", nullptr);
  keep(5032);
}

// With frames so large that a place in a deep stack lies beyond the end of a shallow one.
[[gnu::noinline]] void stride(uint32_t path) {
  std::array<volatile char, 3000> frame;
  frame[0] = 0;
  if (path == 0) return free(keep(16));
  if (path % 2 == 0) stride(path / 2), sink = nullptr;
  if (path % 2 == 1) stride(path / 2), frame[1] = frame[0];
}

// Most signals arrive in the recorder. Each child goes on from there, and starts a thread.
void forksInHandler() {
  static volatile pid_t child = -1;
  signal(SIGALRM, [](int) { child = fork(); });
  const auto work = [](unsigned seed) {
    std::minstd_rand random(seed);
    for (int i = 0; i < 60000; ++i) stride(random() % (1U << i % 14));
  };
  for (int round = 0; round < 40; ++round, child = -1) {
    const itimerval soon{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_usec = 3000}};
    setitimer(ITIMER_REAL, &soon, nullptr);
    for (uint32_t i = 0; child == -1; ++i) stride(i % 50);
    if (child == 0) {
      std::thread other(work, 1);
      work(2);
      other.join();
      _exit(0);
    }
    int status = 0;
    if (wait(&status) < 0 || status != 0) abort();
  }
  puts("unharmed");
}

}  // namespace

int main(int, char** arguments) {
  const std::string_view way = arguments[1];
  if (way == "stacks") stacks();
  if (way == "wander") wanderings();
  if (way == "coroutine") inCoroutine();
  if (way == "reload") reload(arguments + 2);
  if (way == "calls") calls();
  if (way == "odd-calls") oddCalls();
  if (way == "mappings") mappings();
  if (way == "peak") peak();
  if (way == "forks") forks();
  if (way == "forks-in-handler") forksInHandler();
  for (int i = 0; way == "grow" && i < 20000; ++i) keep(1000);
}
