#pragma once

#include "heap/hotspot/classes.hpp"

namespace memwalk::java {

// A JVM and its classes, with the blocks that the walk of its heap found.
struct JavaHeap {
  JavaHeap(const Target& target, hotspot::VmStructs structs, const BlockIndex& blocks)
      : vm(target, std::move(structs)), classes(vm), index(blocks) {}

  // Null unless the block is a Java object.
  const hotspot::Class* classOf(const Block& block) const {
    return block.span->slots ? classes.classOf(block.range.start) : nullptr;
  }
  // Only if one starts there.
  std::optional<Block> objectAt(Address address) const {
    const std::optional<Block> block = index.find(address);
    return block && block->span->slots && block->range.start == address ? block : std::nullopt;
  }

  hotspot::Vm vm;
  hotspot::ClassTable classes;
  const BlockIndex& index;
};

}  // namespace memwalk::java
