#include "languages/dwarf/routes.hpp"

namespace memwalk::dwarf {

TypeNumber Routes::guessed(TypeNumber type) {
  if (type >= guessed_.size()) guessed_.resize(type + 1);
  if (guessed_[type] == 0 && type != 0) {
    Type guess = names_.types[type];
    guess.guessed = true;
    guessed_[type] = names_.types.numberOf(std::move(guess));
  }
  return guessed_[type];
}

Site Routes::below(Site site, Label step) {
  constexpr size_t kLongestSite = 200;  // a pointer type can lead to itself with no struct between
  if (site == 0) return 0;
  const auto [known, isNew] = below_.try_emplace(uint64_t{site} << 32 | step.bits(), site);
  if (const std::optional<Step> next = isNew ? names_.labels.stepOf(step) : std::nullopt;
      next && nameOf(site).size() < kLongestSite)
    known->second = siteNamed(nameOf(site) + next->text());
  return known->second;
}

}  // namespace memwalk::dwarf
