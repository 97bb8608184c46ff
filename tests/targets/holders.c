// A server's structures, of known sizes. Each line on stdin finishes more requests.
#include "target.h"

enum { kDone = 20000, kActive = 3000, kMessages = 5000, kUsers = 4000, kMore = 2000 };

struct request {
  struct request* next;
  long id;
  char* url;  // at the same offset as `done` in the server
  char* body;
  char scratch[200];
};

struct message {
  long length;
  struct message* next;
};

struct {
  long socket;
  struct request* active;
  struct request* done;
} g_server;

struct message* g_messages;  // a list whose nodes differ in size
void** g_usersByName;        // two indexes of the same users
void** g_usersById;

static void* zeroed(size_t bytes) {
  void* block = calloc(1, bytes);
  REQUIRE(block != NULL);
  return block;
}

static NOINLINE void addRequests(struct request** list, int count) {
  for (int i = 0; i < count; ++i) {
    struct request* request = zeroed(sizeof *request);
    request->url = strdup("/api/v1/users/list?page=1");
    request->body = zeroed(712);
    request->next = *list;
    *list = request;
  }
}

static NOINLINE void fill(void) {
  addRequests(&g_server.active, kActive);
  addRequests(&g_server.done, kDone);
  uint32_t random = 1;
  for (int i = 0; i < kMessages; ++i) {
    struct message* message = zeroed(24 + 16 * (nextRandom(&random) % 100));
    message->next = g_messages;
    g_messages = message;
  }
  g_usersByName = zeroed(kUsers * sizeof(void*));
  g_usersById = zeroed(kUsers * sizeof(void*));
  for (int i = 0; i < kUsers; ++i) g_usersByName[i] = g_usersById[kUsers - 1 - i] = zeroed(1512);
}

int main(void) {
  useStaticOutputBuffer();
  escape(&g_server);
  escape(&g_messages);
  escape(&g_usersByName);
  escape(&g_usersById);
  fill();
  for (;;) {
    scrub();
    puts("{}");
    if (!awaitLine()) return 0;
    addRequests(&g_server.done, kMore);
  }
}
