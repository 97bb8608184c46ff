#include "cli/verbs.hpp"

#include "explore/explore_verb.hpp"
#include "questions/registry.hpp"

namespace memwalk::cli {

std::vector<Verb> programVerbs() {
  std::vector<Verb> verbs = allVerbs();
  verbs.insert(verbs.begin() + 1, exploreVerb());
  return verbs;
}

}  // namespace memwalk::cli
