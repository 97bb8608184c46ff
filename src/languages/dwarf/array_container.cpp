#include "languages/dwarf/array_container.hpp"

#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {

bool ArrayContainer::isSound(const Contents& contents) const {
  return contents.size <= contents.capacity && contents.first < contents.capacity &&
         isSoundSize(contents.capacity, elements_.bytes());
}

void ArrayContainer::visit(const Object& object, Walker& walker) const {
  const Contents contents = description_.read(object);
  if (!isSound(contents)) return;
  const bool areObjects = !elements_.areBytes() && !elements_.arePointers();
  const Layout& layout =
      elements_.areBytes() ? layouts_.heldBy(elements_.layout(), object.site) : elements_.layout();
  const std::optional<Object> block =
      walker.own(object, description_.pointerOffset, elements_.labelFrom(object, walker),
                 {contents.start, bytesOf(contents), layout, areObjects ? contents.size : 1});
  if (!block) return;

  const uint64_t each = elements_.bytes();
  const Address start = contents.start + description_.headerBytes;
  walker.noteCapacity(object, {description_.noun,
                               description_.language,
                               contents.size * each,
                               {start + contents.size * each, start + contents.capacity * each}});
  if (layout.slots.empty()) return;
  Object elements = block->at(description_.headerBytes);
  elements.site = elements_.siteIn(object);
  const uint64_t beforeEnd = std::min(contents.size, contents.capacity - contents.first);
  walker.visitBlock(elements.at(contents.first * each), layout, beforeEnd);
  if (beforeEnd < contents.size) walker.visitBlock(elements, layout, contents.size - beforeEnd);
}

void ArrayContainer::check(const Object& object, ShapeCheck& check) const {
  const Contents contents = description_.read(object);
  if (contents.capacity == 0 && (contents.size == 0 || contents.isEmbedded)) return;
  if (!isSound(contents)) return check.addMismatch();
  check.addBlock(contents.start, bytesOf(contents), bytesOf(contents));
}

Container::Summary ArrayContainer::summarise(const Object& object) const {
  const Contents contents = description_.read(object);
  if (contents.capacity != 0 && !isSound(contents)) return {};
  Summary summary{contents.size};
  if (contents.capacity != 0) summary.target = contents.start;
  if (description_.isText)
    summary.text = Range::sized(contents.start + description_.headerBytes, contents.size);
  return summary;
}

}  // namespace memwalk::dwarf
