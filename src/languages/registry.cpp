#include "languages/registry.hpp"

#include <array>

#include "languages/cxx/cxx_model.hpp"
#include "languages/dwarf/dwarf_model.hpp"
#include "languages/go/go_model.hpp"
#include "languages/java/java_model.hpp"
#include "languages/mono/mono_model.hpp"
#include "languages/python/python_model.hpp"

namespace memwalk {
namespace {

// Each gives null for a program that does not have its language. A block goes to the first model
// that recognises it, so the one that guesses from shapes comes last.
constexpr std::array kModels = {go::makeModel,     java::makeModel,  mono::makeModel,
                                python::makeModel, dwarf::makeModel, cxx::makeModel};

}  // namespace

ObjectModels findObjectModels(const ModelSources& sources) {
  ObjectModels models;
  for (const auto make : kModels) {
    if (auto model = make(sources)) models.push_back(std::move(model));
  }
  return models;
}

}  // namespace memwalk
