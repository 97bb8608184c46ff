#pragma once

#include <optional>

#include "heap/type.hpp"
#include "languages/cxx/libraries.hpp"
#include "languages/words.hpp"
#include "target/image.hpp"

// What libstdc++'s containers, and text, look like in memory.
namespace memwalk::cxx {

// A later one is the better evidence, and wins.
enum class Shape : uint8_t {
  None,
  Text,
  ListNode,
  TreeNode,
  StringText,
  VectorStorage,
  HashBuckets,
  HashNode,
};

// The numbers of the shapes' types. One thread uses it.
class ShapeTypes {
 public:
  explicit ShapeTypes(TypeTable& table);

  // 0 for Shape::None.
  TypeNumber numberOf(Shape shape, uint64_t blockBytes) {
    switch (shape) {
      case Shape::ListNode: return listNodes_.numberOf(blockBytes);
      case Shape::TreeNode: return treeNodes_.numberOf(blockBytes);
      case Shape::HashNode: return hashNodes_.numberOf(blockBytes);
      default: return unsized_[static_cast<size_t>(shape)];
    }
  }

 private:
  TypesBySize listNodes_;
  TypesBySize treeNodes_;
  TypesBySize hashNodes_;
  std::array<TypeNumber, static_cast<size_t>(Shape::HashNode)> unsized_{};
};

// Tells shapes by a block's own contents.
class ShapeFinder {
 public:
  ShapeFinder(const Image& image, GuessRules rules) : image_(image), rules_(rules) {}
  Shape shapeOf(Range block, const Words& words);

 private:
  bool isTreeNode(Range block, const Words& words);

  const Image& image_;
  GuessRules rules_;
  uint64_t treeNodeBytes_ = 0;  // of the last that was one
  uint64_t treeNodesInARow_ = 0;
};

struct HashTable {
  static constexpr size_t kWords = 6;

  Address firstNode;
  uint64_t size;
};
std::optional<HashTable> hashTableAt(const Words& words);

}  // namespace memwalk::cxx
