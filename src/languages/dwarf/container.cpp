#include "languages/dwarf/container.hpp"

#include <fmt/core.h>

#include "debuginfo/dwarf/type_names.hpp"
#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {

const Layout& Elements::layout() const {
  if (layout_ != nullptr) return *layout_;
  const DataType& value = *parts_.value;
  arePointers_ = layouts_.isPointer(value);
  Type name{.kind = parts_.kind, .name = parts_.name, .isDeclared = true};
  std::vector<Layout::Part> parts;
  if (parts_.key != nullptr) {
    const Label step = arePointers_ ? Label::key() : layouts_.labels().field("key");
    parts.push_back({"key", parts_.keyOffset, parts_.key, {{step, layouts_.nameOf(*parts_.key)}}});
  }
  parts.push_back({parts_.key != nullptr ? "value" : "", parts_.valueOffset, &value});
  if (arePointers_) {
    parts.back().steps = {{Label::element(), layouts_.nameOf(value)}};
  } else if (parts_.key != nullptr && !value.isAggregate()) {
    name.elementName = fmt::format("({}, {})", displayName(*parts_.key), displayName(value));
  } else if (!areBytes()) {
    name.elementName = displayName(value);
  }
  Layout& layout = layouts_.compose(std::move(name), std::move(parts), parts_.bytes);
  layout.isRepeated = parts_.kind != Type::Kind::LinkedNode;
  return *(layout_ = &layout);
}

bool Elements::arePointers() const {
  layout();
  return arePointers_;
}

Label Elements::labelFrom(const Object& object, Walker& walker) const {
  if (areBytes()) return object.route.label;
  return walker.labelOf(object, arePointers() ? Label::part() : Label::element());
}

Site Elements::siteIn(const Object& object) const {
  return arePointers() ? object.site : layouts_.routes().below(object.site, Label::element());
}

std::string_view templateNameOf(const DataType& type) {
  const std::string_view name = withoutScopes(type.name);
  return name.substr(0, name.find('<'));
}

}  // namespace memwalk::dwarf
