#include "languages/cxx/shapes.hpp"

#include <bit>
#include <cmath>

namespace memwalk::cxx {
namespace {

bool isListNode(Address node, const Words& words, const Image& image) {
  const unsigned word = image.wordBytes();
  const Address next = words.pointer(0);
  const Address previous = words.pointer(1);
  return next && previous && next != node && next.isAligned(word) && previous.isAligned(word) &&
         image.extentAt(previous) != nullptr && image.extentAt(next) != nullptr &&
         image.pointer(next + word) == node && image.pointer(previous) == node;
}

bool isText(const Words& words, const Image& image) {
  constexpr size_t kSure = 16;
  constexpr size_t kLeast = 4;
  const std::string_view text = asText(slice(words.bytes(), 0, kSure));
  const auto* const end = std::find_if(text.begin(), text.end(), [](char character) {
    return (character < ' ' || character > '~') && character != '\t' && character != '\n';
  });
  const auto length = static_cast<size_t>(end - text.begin());
  return length == kSure || (length >= kLeast && (end == text.end() || *end == '\0') &&
                             image.extentAt(words.pointer(0)) == nullptr);
}

}  // namespace

ShapeTypes::ShapeTypes(TypeTable& table)
    : listNodes_(table, {Type::Kind::LinkedNode, "list node", true, 2}),
      treeNodes_(table, {Type::Kind::LinkedNode, "std::map/set node", true, 4}),
      hashNodes_(table, {Type::Kind::LinkedNode, "std::unordered_map/set node", true, 1}) {
  const auto add = [&](Shape shape, Type::Kind kind, const char* name) {
    unsized_.at(static_cast<size_t>(shape)) = table.numberOf({kind, name, true});
  };
  add(Shape::Text, Type::Kind::Text, "text");
  add(Shape::StringText, Type::Kind::StringData, "std::string text");
  add(Shape::VectorStorage, Type::Kind::ArrayData, "std::vector storage");
  add(Shape::HashBuckets, Type::Kind::HashBuckets, "std::unordered_map/set buckets");
}

// A colour, then the parent, whose two children follow in the same way. The root's parent is the
// container's header, which has the root as its own parent.
bool ShapeFinder::isTreeNode(Range block, const Words& words) {
  constexpr uint64_t kTrustedAfter = 256;
  constexpr uint64_t kCheckedOneIn = 16;
  const unsigned word = image_.wordBytes();
  const Address node = block.start;
  const Address parent = words.pointer(1);
  if (static_cast<uint32_t>(words[0]) > 1 || words.bytes().size() <= 4 * word || parent == node ||
      (words[1] | words[2] | words[3]) % word != 0 || image_.extentAt(parent) == nullptr) {
    return false;
  }
  // The parent may be anywhere, and loading it costs more than all the rest.
  if (block.size() == treeNodeBytes_ && ++treeNodesInARow_ > kTrustedAfter &&
      treeNodesInARow_ % kCheckedOneIn != 0) {
    return true;
  }
  const Words above(image_.view(Range::sized(parent, 4 * word)), word);
  const bool isLinked =
      static_cast<uint32_t>(above[0]) <= 1 &&
      (above.pointer(1) == node || above.pointer(2) == node || above.pointer(3) == node);
  if (block.size() == treeNodeBytes_ ? !isLinked : isLinked && treeNodesInARow_ < kTrustedAfter) {
    treeNodeBytes_ = block.size();
    treeNodesInARow_ = 0;
  }
  return isLinked;
}

Shape ShapeFinder::shapeOf(Range block, const Words& words) {
  if (rules_.hasLibstdcxx && isTreeNode(block, words)) return Shape::TreeNode;
  if (isText(words, image_)) return Shape::Text;
  return isListNode(block.start, words, image_) ? Shape::ListNode : Shape::None;
}

// The buckets, their number, the first node, the number of nodes, the greatest load factor, and
// the size at which it must grow. One pointer in 25 passes for a load factor, and a false table
// would claim whole lists, so the last has to be the product that the library works out.
std::optional<HashTable> hashTableAt(const Words& words) {
  const auto load = std::bit_cast<float>(static_cast<uint32_t>(words[4]));
  if (!(load >= 0.05F && load <= 64) || words[1] < 2 || words[1] > UINT32_MAX ||
      (words[2] == 0) != (words[3] == 0) || words[3] > words[5] || words[5] == 0) {
    return std::nullopt;
  }
  // Releases differ in which way they round it.
  const double room = static_cast<double>(words[1]) * load;
  if (std::abs(static_cast<double>(words[5]) - room) >= 1) return std::nullopt;
  return HashTable{words.pointer(2), words[3]};
}

}  // namespace memwalk::cxx
