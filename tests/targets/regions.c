// Fills APR's pools and talloc's trees, and prints what their own books say.
#include <apr_pools.h>
#include <apr_strings.h>
#include <stdio.h>
#include <string.h>
#include <talloc.h>
#include <unistd.h>

#ifndef SESSIONS
#define SESSIONS 300
#endif
enum { BUFFER_BYTES = 20000 };

struct server {
  char settings[40];
};
struct session {
  char state[1000];
};

static apr_pool_t* server_pool;
static struct server* volatile server;

static void fill_pools(void) {
  apr_initialize();
  apr_pool_create(&server_pool, NULL);
  apr_pool_tag(server_pool, "server");
  for (int i = 0; i < SESSIONS; i++) {
    apr_pool_t *session, *request;
    apr_pool_create(&session, server_pool);
    apr_pool_tag(session, "session");
    memset(apr_palloc(session, BUFFER_BYTES), 1, BUFFER_BYTES);
    apr_pool_create(&request, session);
    apr_pool_tag(request, apr_psprintf(request, "hunter%d", 2));
  }
  apr_pool_t* passing;
  apr_pool_create(&passing, NULL);
  apr_palloc(passing, 1 << 20);
  apr_pool_destroy(passing);
}

static void fill_trees(void) {
  server = talloc_zero(NULL, struct server);
  for (int i = 0; i < SESSIONS; i++) {
    struct session* session = talloc_zero(server, struct session);
    talloc_asprintf(session, "hunter%d", 2);
    talloc_named(session, 10, "hunter%d", 2);
  }
  talloc_zero(talloc_pool(server, 5000), struct session);
}

static __attribute__((noinline)) void lose_a_tree(void) {
  talloc_zero_size(talloc_zero_size(NULL, 3000), 3000);
}

static __attribute__((noinline)) void wipe_stack(void) {
  char frame[8192];
  explicit_bzero(frame, sizeof frame);
}

int main(void) {
  fill_pools();
  lose_a_tree();
  fill_trees();
  wipe_stack();
  printf("{\"sessions\": %d, \"buffer\": %d, \"talloc_bytes\": %zu, \"talloc_blocks\": %zu}\n",
         SESSIONS, BUFFER_BYTES, talloc_total_size(server), talloc_total_blocks(server));
  fflush(stdout);
  for (char byte; read(0, &byte, 1) > 0;) {
  }
}
