#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "heap/path.hpp"

namespace memwalk::dwarf {

// The steps from the start of a block or a variable to some part of it, and the type of that part.
struct Route {
  Label label = Label::part();  // Label::part() if there are no steps
  TypeNumber type = 0;

  bool operator==(const Route&) const = default;
};

// A field as its programmer would search for it, such as "Buffer.data". 0 is none.
using Site = uint32_t;

// Puts routes and sites together. The same few are asked for again and again.
class Routes {
 public:
  explicit Routes(HeapNames& names) : names_(names) {}

  // `route` and one more step. With `isGuess`, the types that it passes are marked as guesses.
  Route then(Route route, Route step, bool isGuess) {
    if (route.label == Label::part()) return step;
    if (isGuess) route.type = guessed(route.type);
    Recent& recent = recent_[(route.label.bits() * 31 + route.type * 7 + step.label.bits() * 127) %
                             recent_.size()];
    if (recent.route != route || recent.step != step.label) [[unlikely]]
      recent = {route, step.label, names_.labels.labelOf({route.label, route.type, step.label})};
    return {recent.result, step.type};
  }

  TypeNumber guessed(TypeNumber type);

  Site siteNamed(std::string name) { return sites_.numberOf(std::move(name)); }
  Site below(Site site, Label step);
  const std::string& nameOf(Site site) const { return sites_[site]; }

 private:
  struct Recent {
    Route route;
    Label step;
    Label result;
  };

  HeapNames& names_;
  std::vector<Recent> recent_ = std::vector<Recent>(4096);
  std::vector<TypeNumber> guessed_;  // by type
  NumberedValues<std::string> sites_;
  std::unordered_map<uint64_t, Site> below_;
};

}  // namespace memwalk::dwarf
