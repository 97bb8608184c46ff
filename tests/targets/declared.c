// What C programs keep their memory in. test_declared_c.py has the counts.
//
//   declared          all of it is reachable
//   declared lose     it also loses some structs
#include <sys/queue.h>

#include "target.h"

struct request {
  struct request* next;
  int id;
  enum { kWaiting, kServed } state;
  char* url;
  char scratch[200];
};

struct link {
  struct link *next, *previous;
};

// The link of an intrusive list is in its middle.
struct timer {
  long deadline;
  char* reason;
  struct link pending;
  char padding[100];
};

struct job {
  TAILQ_ENTRY(job) queue;
  char arguments[300];
};

typedef struct {
  double weight;
  char* label;
} Row;

struct batch {
  size_t count;
  struct request* requests[];
};

struct entry {
  struct entry* chain;
  long key;
  void* context;  // a struct session
  char padding[50];
};

#ifndef SESSION_WORDS
#define SESSION_WORDS 50
#endif
struct session {
  long numbers[SESSION_WORDS];
};

// Two structs of one size, that only the tag tells apart.
struct circle {
  long radius[30];
};
struct square {
  long side[30];
};
struct shape {
  int isRound;
  union {
    struct circle* circle;
    struct square* square;
  } as;
};

// A header that larger things begin with.
struct header {
  struct header* next;
  int kind;
};

struct inner {
  char* text;
  long numbers[20];
};
struct outer {
  struct inner first;
  long more;
};

struct parcel {
  char* address;
  struct parcel* sibling;
  char wrapping[500];
};

struct {
  int descriptor;
  struct request* done;
  struct link timers;
  TAILQ_HEAD(, job) jobs;
  Row* rows;
  size_t rowCount;
  struct batch* batch;
  struct entry** buckets;
  struct shape shapes[200];
  struct header* objects;
} g_server;

struct inner* g_inner;
struct outer* g_outer;
static __thread struct request* t_recent;

static struct request* newRequests(int count) {
  struct request* first = NULL;
  for (int id = 0; id < count; ++id) {
    struct request* request = calloc(1, sizeof *request);
    *request = (struct request){first, id, kServed, strdup("/secret/path"), "secret note"};
    first = request;
  }
  return first;
}

static NOINLINE void remember(void) {
  static struct request* cache;
  cache = newRequests(300);
  escape(&cache);
}

static void addLists(void) {
  g_server.done = newRequests(5000);
  struct link* head = &g_server.timers;
  head->next = head->previous = head;
  for (int i = 0; i < 3000; ++i) {
    struct timer* timer = calloc(1, sizeof *timer);
    timer->reason = strdup("retry");
    timer->pending = (struct link){head, head->previous};
    head->previous = head->previous->next = &timer->pending;
  }
  TAILQ_INIT(&g_server.jobs);
  for (int i = 0; i < 2000; ++i) {
    struct job* job = calloc(1, sizeof *job);
    TAILQ_INSERT_TAIL(&g_server.jobs, job, queue);
  }
  for (int i = 0; i < 1500; ++i) {
    struct header* object = calloc(1, sizeof *object + (i % 10 == 0 ? 0 : 24 + i % 7 * 16));
    object->next = g_server.objects;
    g_server.objects = object;
  }
}

static void addArrays(void) {
  g_server.rowCount = 1000;
  g_server.rows = calloc(g_server.rowCount, sizeof(Row));
  for (size_t i = 0; i < g_server.rowCount; ++i) g_server.rows[i].label = strdup("label");
  g_server.batch = calloc(1, sizeof(struct batch) + 700 * sizeof(void*));
  for (int i = 0; i < 700; ++i) g_server.batch->requests[i] = newRequests(1);
  g_server.buckets = calloc(256, sizeof(void*));
  for (int i = 0; i < 1200; ++i) {
    struct entry* entry = calloc(1, sizeof *entry);
    *entry = (struct entry){g_server.buckets[i % 256], i, calloc(1, sizeof(struct session))};
    ((struct session*)entry->context)->numbers[0] = i;
    g_server.buckets[i % 256] = entry;
  }
  for (int i = 0; i < 200; ++i) {
    struct shape* shape = &g_server.shapes[i];
    shape->isRound = i % 2;
    shape->as.circle = calloc(1, sizeof(struct circle));
  }
}

static NOINLINE void loseParcels(void) {
  for (int i = 0; i < 100; ++i) {
    struct parcel* parcel = calloc(1, sizeof *parcel);
    parcel->address = strdup("12 Main Street");
    escape(parcel);
    escape(calloc(1, sizeof(struct circle)));
  }
}

static void* work(void* barrier) {
  t_recent = newRequests(400);
  escape(&t_recent);
  scrub();
  pthread_barrier_wait(barrier);
  for (;;) pause();
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  addLists();
  addArrays();
  remember();
  g_outer = calloc(1, sizeof *g_outer);
  g_inner = &g_outer->first;
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, 3);
  for (int i = 0; i < 2; ++i) startThread(work, &barrier);
  pthread_barrier_wait(&barrier);
  if (hasWord(argc, argv, "lose")) loseParcels();
  struct request* backlog = newRequests(600);
  escape(&backlog);
  scrub();
  announceAndWait();
  escape(&backlog);
}
