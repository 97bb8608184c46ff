#include "preload/seccomp_filters.h"

struct Filter {
  const Instruction* instructions;
  size_t count;
  bool isActive;
};

// The storage is static, because an earlier filter may forbid mmap.
enum { kMostFilters = 64, kMostInstructions = 8192 };
static Filter filters[kMostFilters];
static Instruction copies[kMostInstructions];
static size_t filterCount, copiedCount;
// The filters that did not fit. While there are any, every call is forbidden.
static size_t uncopiedCount;

static int callsUnderWay;

Filter* addFilter(const Instruction* instructions, size_t count) {
  const size_t number = ADD(filterCount, 1) - 1;
  const size_t end = ADD(copiedCount, count);
  if (number >= kMostFilters || end > kMostInstructions) {
    ADD(uncopiedCount, 1);
    return NULL;
  }
  for (size_t i = 0; i < count; ++i) copies[end - count + i] = instructions[i];
  filters[number] = (Filter){&copies[end - count], count, false};
  PUBLISH(filters[number].isActive, true);
  return &filters[number];
}

void removeFilter(Filter* filter) {
  if (filter != NULL) {
    PUBLISH(filter->isActive, false);
  } else {
    ADD(uncopiedCount, -1);
  }
}

bool hasCallsUnderWay(void) { return LOAD(callsUnderWay) > 0; }

void forgetCallsUnderWay(void) { callsUnderWay = 0; }

static bool isAllowed(long number, const long* arguments) {
  for (size_t i = 0; i < least(LOAD(filterCount), kMostFilters); ++i) {
    if (LOAD(filters[i].isActive) &&
        !filterAllows(filters[i].instructions, filters[i].count, number, arguments))
      return false;
  }
  return LOAD(uncopiedCount) == 0;
}

bool isAlwaysAllowed(long number) { return isAllowed(number, NULL); }

bool isEveryCallAllowed(void) {
#define AND_ALLOWS(name, ...) &&isAlwaysAllowed(name)
  return true MEMWALK_SYSTEM_CALLS(AND_ALLOWS);
}

__attribute__((noinline)) long systemCall6(long number, long a, long b, long c, long d, long e,
                                           long f) {
  __atomic_add_fetch(&callsUnderWay, 1, __ATOMIC_SEQ_CST);
  const bool mayCall = LOAD(filterCount) == 0 || isAllowed(number, (long[]){a, b, c, d, e, f});
  const long result = mayCall ? enterKernel(number, a, b, c, d, e, f) : -kForbidden;
  __atomic_sub_fetch(&callsUnderWay, 1, __ATOMIC_SEQ_CST);
  return result;
}
