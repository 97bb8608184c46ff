#include "heap/path.hpp"

#include <fmt/core.h>

#include "base/address.hpp"

namespace memwalk {

std::string Step::text() const {
  switch (kind) {
    case Kind::Element: return "[*]";
    case Kind::Key: return ".keys()[*]";
    case Kind::Field: return "." + name;
    case Kind::Offset: return ".field_" + hex(number);
    case Kind::Owner: return " > " + name;
    case Kind::Local:
      return fmt::format("<{} at {}{}>{}{}", scope, file,
                         number != 0 ? fmt::format(":{}", number) : "", name.empty() ? "" : ".",
                         name);
    case Kind::Global: return scope.empty() ? name : fmt::format("{}.{}", scope, name);
    case Kind::Symbol: return fmt::format("{} in {}", name, scope);
    case Kind::ModuleOffset: return fmt::format("{}+{}", scope, hex(number));
    case Kind::Stack:
      return number != 0 ? fmt::format("stack of thread {}", number) : "stacks of threads";
    case Kind::Tasks: return "tasks of " + name;
    case Kind::Several:
    case Kind::Other: break;
  }
  return name;
}

std::string Path::text() const {
  if (steps.size() <= 1) return steps.empty() ? "" : steps.front().text();
  const Step& root = steps.front();
  std::string text = root.kind == Step::Kind::Symbol ? root.name
                     : root.isPhrase()               ? fmt::format("<{}>", root.text())
                                                     : root.text();
  for (size_t i = 1; i < steps.size(); ++i)
    text += (steps[i].kind == Step::Kind::Local ? "." : "") + steps[i].text();
  return text;
}

Path Path::stable() const {
  Path path = *this;
  for (Step& step : path.steps) {
    if (step.kind == Step::Kind::Stack || step.kind == Step::Kind::Local) step.number = 0;
  }
  return path;
}

Label LabelTable::labelOf(Chain chain) {
  const auto textOf = [&](Label label) {
    const std::optional<Step> step = stepOf(label);
    return step ? step->text() : "";
  };
  return labelOf(Step{.kind = Step::Kind::Several,
                      .name = textOf(chain.first) + textOf(chain.last),
                      .number = chains_.numberOf(chain)});
}

std::optional<LabelTable::Chain> LabelTable::chainOf(Label label) const {
  const std::optional<uint32_t> number = numberOf(label);
  if (!number || steps_[*number].kind != Step::Kind::Several) return std::nullopt;
  return chains_[static_cast<uint32_t>(steps_[*number].number)];
}

std::optional<Step> LabelTable::stepOf(Label label) const {
  if (const std::optional<uint32_t> number = numberOf(label)) return steps_[*number];
  if (label.isOffset()) return Step{.kind = Step::Kind::Offset, .number = label.offset()};
  if (label == Label::element()) return Step{Step::Kind::Element};
  if (label == Label::key()) return Step{Step::Kind::Key};
  return std::nullopt;
}

}  // namespace memwalk
