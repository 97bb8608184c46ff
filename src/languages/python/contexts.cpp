#include "languages/python/contexts.hpp"

namespace memwalk::python {

// A context keeps them in a hash trie. A node has either 32 children, or pairs of a key and its
// value, where a null key has a child for its value.
void forEachContextValue(Address context, Builtins& builtins,
                         const std::function<void(Address, Address)>& visit) {
  constexpr uint64_t kTrie = 24;
  constexpr uint64_t kRoot = 16;
  constexpr uint64_t kChildren = 16;
  constexpr uint64_t kPairs = 32;
  constexpr uint64_t kWidth = 32;
  constexpr int kMostNodes = 1000;
  if (!builtins.classes().is(context, Base::Context)) return;
  const uint64_t shift = builtins.layout().shift;
  std::vector<Address> pending{builtins.member(builtins.member(context, kTrie), kRoot)};
  for (int nodes = 0; !pending.empty() && nodes < kMostNodes; ++nodes) {
    const Address node = pending.back();
    pending.pop_back();
    const Class* ofNode = builtins.classes().classOf(node);
    if (ofNode == nullptr || ofNode->base != Base::HashTrie) continue;
    if (ofNode->name == "hamt_array_node") {
      builtins.forEachItem(builtins.array(node + shift + kChildren, kWidth),
                           [&](Address child) { pending.push_back(child); });
      continue;
    }
    const Range pairs = builtins.array(node + shift + kPairs,
                                       builtins.member(node, offset::kSize).value / 2, 2 * kWord);
    for (Address at = pairs.start; at < pairs.end; at += 2 * kWord) {
      const Address key = builtins.image().pointer(at);
      const Address value = builtins.image().pointer(at + kWord);
      if (!key) pending.push_back(value);
      if (builtins.classes().is(key, Base::ContextVariable)) visit(key, value);
    }
  }
}

std::string nameOfContextVariable(Address variable, Builtins& builtins) {
  constexpr uint64_t kName = 16;
  std::string name = builtins.textOf(builtins.member(variable, kName));
  return isIdentifier(name) ? name : "";
}

}  // namespace memwalk::python
