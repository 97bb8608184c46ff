#include "graph/edge_rule.hpp"

namespace memwalk {

bool EdgeRule::isStale(const Pointer& pointer, const Root& root) const {
  if (isStale(pointer)) return true;
  if (!root.isOfThread() || alwaysHolds(pointer, root)) return false;
  // malloc leaves pointers to chunk headers all over stacks and registers. They look like pointers
  // to the last word of the block before.
  if (pointer.mayBeNextHeader(target_.image->wordBytes())) return true;
  if (!root.callSite) return false;
  // From a plain array, a block counts only if it may have been allocated during that call.
  const auto allocation =
      findAllocation(stacks_, *pointer.span, pointer.span->blocks.blockAt(pointer.address).start);
  return allocation && stacks_->isKnownToLack(allocation->stack, root.callSite);
}

}  // namespace memwalk
