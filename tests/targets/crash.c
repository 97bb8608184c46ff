// crash HOW: dies in the way that its argument names, or else waits with a damaged heap. It first
// prints the block that is to blame, if there is one.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "target.h"

struct user {
  int id;
  char name[20];
};
struct session {
  long number;
  struct user* owner;
  long more[8];
};

struct user* currentUser;
struct session* session;
char* others[64];
char* volatile buffer;
char table[64] __attribute__((aligned(16)));
static const char* how;

static int is(const char* name) { return strcmp(how, name) == 0; }

static void blame(const void* block) {
  printf("{\"culprit\":\"%p\"}\n", block);
  fflush(stdout);
}

static NOINLINE struct user* makeUser(void) {
  struct user* const user = calloc(1, sizeof *user);
  escape(user);
  return user;
}
static NOINLINE void dropUser(struct user* user) {
  free(user);
  escape(NULL);
}
static NOINLINE void setName(struct user* user, const char* name) {
  for (volatile char* to = user->name; (*to++ = *name++) != 0;) {
  }
}

static int pong(int depth);
static __attribute__((noipa)) int ping(int depth) {
  char frame[100];
  escape(frame);
  return pong(depth + 1) + frame[0];
}
static __attribute__((noipa)) int pong(int depth) {
  char frame[100];
  escape(frame);
  return ping(depth + 2) + frame[1];
}
static void* recurse(void* unused) { return (void*)(intptr_t)ping(unused != NULL); }

static void damageHeap(void) {
  session = calloc(1, sizeof *session);
  session->owner = currentUser = makeUser();
  blame(currentUser);
  if (!is("top")) {
    for (int i = 0; i < 64; ++i) others[i] = calloc(1, 2000);
  }
  if (is("top") || is("next") || is("overflow-and-wait")) {
    setName(currentUser, "Bartholomew Featherstonehaugh the Third");
    if (is("overflow-and-wait")) awaitLine();
    if (is("next")) free(others[0]);
    others[0] = malloc(5000);
  } else if (is("double")) {
    dropUser(currentUser);
    dropUser(currentUser);
  } else if (is("read-after-free")) {
    buffer = (char*)session;
    free(session);
    // glibc's key is now where the owner was.
    struct session* const gone = (struct session*)buffer;
    ((volatile struct user*)gone->owner)->id = 1;
    escape(gone);
  } else if (is("double-apart")) {
    for (int i = 0; i < 8; ++i) others[i] = buffer = malloc(sizeof *currentUser);
    dropUser(currentUser);
    free(buffer);
    dropUser(currentUser);
  } else if (is("stale") || is("stale-and-wait")) {
    dropUser(buffer = malloc(sizeof *currentUser));
    dropUser(currentUser);
    *(volatile int*)&currentUser->id = 7;
    if (is("stale-and-wait")) awaitLine();
    for (int i = 0; i < 2; ++i) others[i] = malloc(sizeof *currentUser);
  }
}

// For an allocator whose blocks have no headers.
static void overflowIntoFreeBlock(void) {
  for (int i = 0; i < 64; ++i) others[i] = calloc(1, 48);
  int first = 20;
  while (others[first + 1] != others[first] + 48) REQUIRE(++first < 63);
  blame(others[first]);
  free(others[first + 1]);
  others[first + 1] = NULL;
  memset(others[first], 'x', 60);
}

static void freeWrongly(void) {
  char local[64] __attribute__((aligned(16))) = {0};
  others[0] = calloc(1, is("free-large-twice") ? 1 << 20 : 2000);
  others[1] = malloc(2000);
  blame(others[0]);
  buffer = is("free-stack") ? local : is("free-global") ? table + 16 : others[0] + 32;
  if (is("free-large-twice")) free(buffer = others[0]);
  if (is("free-by-realloc")) {
    others[2] = realloc(buffer, 5000);
  } else {
    free(buffer);
  }
  escape(local);
}

static char* mapPages(int protection, int flags, int file) {
  return mmap(NULL, 1 << 16, protection, flags, file, 0);
}

static void fault(void) {
  if (is("null")) buffer = (char*)24;
  if (is("unmapped")) buffer = (char*)0x12345678;
  if (is("no-address")) buffer = (char*)(uintptr_t)0x4141414141414141;
  if (is("read-only")) buffer = (char*)"constant";
  if (is("no-access")) buffer = mapPages(PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (is("short-file"))
    buffer = mapPages(PROT_WRITE, MAP_SHARED, open("empty", O_RDWR | O_CREAT, 0600));
  if (is("freed")) free(buffer = others[0] = malloc(1 << 20));
  // The kernel puts each mapping just below the last, once it has filled the holes above.
  for (char* guard = table; is("past-block") && buffer != guard;) {
    guard = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    others[0] = malloc(1 << 20);
    REQUIRE(others[0] != NULL);
    buffer = others[0] + malloc_usable_size(others[0]);
  }
  blame(others[0]);
  buffer[is("freed") ? 5000 : 0] = 1;
}

static void callGoneCode(void) {
  char* const code = mapPages(PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  FILE* const map = fopen("code.map", "w");
  fprintf(map, "%lx 40 Shop::checkout\n", (unsigned long)code);
  fclose(map);
  munmap(code, 1 << 16);
  ((void (*)(void))code)();
  escape(code);
}

static void* run(void* unused) {
  if (is("recursion")) recurse(unused);
  if (is("gone-code")) callGoneCode();
  if (is("into-free")) {
    overflowIntoFreeBlock();
  } else if (strncmp(how, "free-", 5) == 0) {
    freeWrongly();
  } else if (strncmp(how, "fault-", 6) == 0) {
    how += 6;
    fault();
  } else {
    damageHeap();
  }
  _exit(0);
}

// As a program with a crash log of its own does.
static void abortOnFault(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGSEGV,
            &(struct sigaction){.sa_handler = (void (*)(int))abort, .sa_flags = SA_ONSTACK}, NULL);
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  useStaticOutputBuffer();
  how = argv[1];
  if (hasWord(argc, argv, "handled")) abortOnFault();
  if (hasWord(argc, argv, "in-thread")) pthread_join(startThread(run, NULL), NULL);
  run(NULL);
}
