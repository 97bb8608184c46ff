#include "languages/python/source_names.hpp"

namespace memwalk::python {

SourceNames::SourceNames(const Image& image, const BlockIndex& index,
                         const std::optional<Layout>& layout)
    : index_(index) {
  constexpr uint64_t kSmallestCode = 160;
  Builtins builtins(image, index, layout);
  const uint64_t constants = builtins.layout().code.constants;
  index.forEach(0, index.size(), [&](const Block& block) {
    if (block.bytes < kSmallestCode) return;
    const std::optional<Object> code = builtins.classes().objectIn(block);
    if (!code || code->ofClass->base != Base::Code) return;
    // The names of attributes and globals follow the constants.
    for (const uint64_t offset : {constants, constants + kWord}) {
      for (const Address item : builtins.tupleItems(builtins.member(code->address, offset)))
        strings_.insert(item.value);
    }
  });
}

}  // namespace memwalk::python
