#include "graph/work_pool.hpp"

#include "base/address.hpp"

namespace memwalk {

bool WorkPool::take(std::vector<Bytes>& stack) {
  std::unique_lock lock(lock_);
  while (shared_.empty() && working_ != 0) {
    wanted_ = true;
    changed_.wait(lock);
  }
  if (shared_.empty()) return false;
  stack.swap(shared_);
  ++working_;
  return true;
}

void WorkPool::finish() {
  const std::scoped_lock lock(lock_);
  if (--working_ == 0) changed_.notify_all();
}

void WorkPool::share(std::vector<Bytes>& stack) {
  // Waking a thread costs more than scanning a little, as along one linked list.
  constexpr size_t kFewestPieces = 256;
  constexpr size_t kSmallestSplit = 256 * kKiB;
  const bool many = stack.size() >= kFewestPieces;
  const auto large = std::find_if(stack.begin(), stack.end(),
                                  [](Bytes piece) { return piece.size() >= kSmallestSplit; });
  if (!many && large == stack.end()) return;

  const std::scoped_lock lock(lock_);
  if (large != stack.end()) {
    const size_t half = roundDown(large->size() / 2, 4 * kKiB);
    shared_.push_back(large->subspan(half));
    *large = large->first(half);
  } else {
    const auto middle = stack.begin() + static_cast<ptrdiff_t>(stack.size() / 2);
    shared_.insert(shared_.end(), stack.begin(), middle);
    stack.erase(stack.begin(), middle);
  }
  wanted_ = false;
  changed_.notify_all();
}

}  // namespace memwalk
