// A small ledger to explore: a list of orders that share one customer, and some lost invoices. Each
// line on stdin adds 500 orders. With "hostile", its name, a mapping's name and a customer's
// password have text that a terminal would act on.
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/prctl.h>

#include "target.h"

enum { kOrdersAtOnce = 500, kInvoices = 7, kFreed = 10, kScanBytes = 100000 };

struct Customer {
  char password[64];
  void* unset;  // has leftover data, as an uninitialised pointer may
};

struct Order {
  struct Order* next;
  struct Customer* buyer;
  char* scan;
  long amounts[28];
};

struct Ledger {
  struct Customer* owner;
  struct Order* orders;
  long count;
};

struct Ledger* g_ledger;

// It would set the title, clear the screen, reverse the line and ring the bell.
static const char kHostile[] =
    "\x1b]2;pwn\a\x1b[2J\xc2\x9b"
    "2J\xe2\x80\xae\n\xff\xe6\xbc\xa2 end";

static NOINLINE void addOrders(void) {
  for (int i = 0; i < kOrdersAtOnce; ++i) {
    struct Order* order = calloc(1, sizeof *order);
    order->next = g_ledger->orders;
    order->buyer = g_ledger->owner;
    g_ledger->orders = order;
    ++g_ledger->count;
  }
}

static NOINLINE void loseInvoices(void) {
  for (int i = 0; i < kInvoices; ++i) escape(calloc(1, 1000));
}

static NOINLINE void freeEveryOther(void) {
  static void* volatile blocks[2 * kFreed];
  for (int i = 0; i < 2 * kFreed; ++i) blocks[i] = calloc(1, 2000);
  for (int i = 0; i < 2 * kFreed; i += 2) {
    free(blocks[i]);
    blocks[i] = NULL;
  }
}

static void turnHostile(void) {
  REQUIRE(prctl(PR_SET_NAME, kHostile) == 0);
  const int file = memfd_create(kHostile, 0);
  REQUIRE(file >= 0 && ftruncate(file, 4096) == 0);
  char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  REQUIRE(page != MAP_FAILED);
  *page = 1;
  memcpy(g_ledger->owner->password, kHostile, sizeof kHostile);
}

static NOINLINE void announce(void) {
  printf("{\"orders\":%ld,\"newest\":\"%p\",\"owner\":\"%p\",\"scan\":\"%p\",", g_ledger->count,
         (void*)g_ledger->orders, (void*)g_ledger->owner, (void*)g_ledger->orders->scan);
  printf("\"order_bytes\":%zu,\"invoices\":%d,\"freed\":%d}\n",
         malloc_usable_size(g_ledger->orders), kInvoices, kFreed);
}

static NOINLINE void openLedger(void) {
  g_ledger = calloc(1, sizeof *g_ledger);
  g_ledger->owner = calloc(1, sizeof *g_ledger->owner);
  strcpy(g_ledger->owner->password, "swordfish");
  g_ledger->owner->unset = (void*)0x5ec2e7c0de;
  addOrders();
  g_ledger->orders->scan = calloc(1, kScanBytes);
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  loseInvoices();
  openLedger();
  freeEveryOther();
  if (hasWord(argc, argv, "hostile")) turnHostile();
  for (;; addOrders()) {
    announce();
    scrub();
    if (!awaitLine()) return 0;
  }
}
