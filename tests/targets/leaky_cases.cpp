// A GoogleTest suite whose cases all pass, though two of them leak.
#include <gtest/gtest.h>

static int* volatile number;

TEST(Heap, Clean) {
  number = new int;
  delete number;
}

TEST(Heap, Known) {
  number = new int;
  number = nullptr;
}

TEST(Heap, Leaky) {
  number = new int;
  number = nullptr;
}
