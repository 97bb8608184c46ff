#include "languages/python/python_model.hpp"

#include <mutex>

#include "languages/python/classes.hpp"
#include "languages/python/object_reader.hpp"
#include "languages/python/remedies.hpp"
#include "languages/python/variables.hpp"

namespace memwalk::python {
namespace {

class PythonTypeReader final : public TypeReader {
 public:
  PythonTypeReader(const Image& image, const std::optional<Layout>& layout, TypeTable& table)
      : classes_(image, layout), table_(table) {}

  void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) override {
    for (size_t i = 0; i < blocks.size(); ++i) {
      const std::optional<Object> object = classes_.objectIn(blocks[i]);
      if (!object) continue;
      const Class& ofClass = *object->ofClass;
      if (numbers_.size() <= ofClass.number) numbers_.resize(ofClass.number + 1);
      TypeNumber& number = numbers_[ofClass.number];
      if (number == 0) number = table_.numberOf(ofClass.type());
      types[i] = number;
    }
  }

 private:
  ClassFinder classes_;
  TypeTable& table_;
  std::vector<TypeNumber> numbers_;  // by the class's number
};

class PythonModel final : public ObjectModel {
 public:
  PythonModel(const Runtime& runtime, const Image& image, const BlockIndex& index)
      : runtime_(runtime), image_(image), index_(index) {}

  std::unique_ptr<TypeReader> makeTypeReader(TypeTable& types,
                                             TypeProposals& /*proposals*/) const override {
    return std::make_unique<PythonTypeReader>(image_, runtime_.layout, types);
  }

  bool countsReferences() const override { return runtime_.layout.has_value(); }

  std::unique_ptr<ObjectReader> makeObjectReader(LabelTable& labels) const override {
    std::call_once(namesFound_, [&] { names_.emplace(image_, index_, runtime_.layout); });
    return python::makeObjectReader(image_, index_, runtime_.layout, names_.value(), labels);
  }

  std::vector<NamedVariable> findVariables() const override {
    return runtime_.layout ? python::findVariables(runtime_, image_, index_)
                           : std::vector<NamedVariable>();
  }

  std::vector<std::string> remediesForHolder(const LargeHolder& holder) const override {
    return python::remediesForHolder(holder);
  }
  std::vector<std::string> remediesForCycles(const Type& type) const override {
    return python::remediesForCycles(type);
  }
  std::vector<std::string> remediesForLeakedReferences(const Type& type) const override {
    return python::remediesForLeakedReferences(type);
  }

 private:
  Runtime runtime_;
  const Image& image_;
  const BlockIndex& index_;
  mutable std::once_flag namesFound_;
  mutable std::optional<SourceNames> names_;
};

}  // namespace

std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources) {
  const Program& program = sources.program;
  const std::optional<Runtime> runtime = findRuntime(program);
  return runtime ? std::make_unique<PythonModel>(*runtime, *program.target.image, sources.index)
                 : nullptr;
}

}  // namespace memwalk::python
