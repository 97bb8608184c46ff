#pragma once

#include <memwalk/heap.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "analysis/analysis.hpp"

namespace memwalk::api {

// Printable C strings that stay where they are.
class Texts {
 public:
  const char* keep(std::string_view text);
  const char* const* keepList(const std::vector<Warning>& warnings);  // it ends with a null

 private:
  std::deque<std::string> texts_;
  std::deque<std::vector<const char*>> lists_;
};

inline memwalk_tally tallyForC(Tally tally) { return {tally.blocks, tally.bytes}; }

struct LeakCheck {
  memwalk_leaks summary{};
  std::vector<memwalk_leak> leaks;
  Texts texts;
};

}  // namespace memwalk::api

// An Analysis, and the C structs that describe it.
struct memwalk_heap {  // NOLINT(readability-identifier-naming): the header names it
  explicit memwalk_heap(std::shared_ptr<const memwalk::Analysis> examined);
  memwalk_heap(const memwalk_heap&) = delete;
  memwalk_heap& operator=(const memwalk_heap&) = delete;
  ~memwalk_heap() { --openCount; }

  static inline std::atomic<size_t> openCount = 0;

  std::shared_ptr<const memwalk::Analysis> analysis;
  memwalk::api::Texts texts;
  memwalk_heap_info info{};
  std::vector<memwalk_zone> zones;
  std::vector<std::vector<memwalk_free_list>> freeLists;  // by zone
  uint32_t depths = 0;                                    // to which zones are nested

  std::mutex leakCheckLock;
  std::unique_ptr<const memwalk::api::LeakCheck> leakCheck;
  bool othersWereOpen = false;  // in the process that it is a copy of
};
