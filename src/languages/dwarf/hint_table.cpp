#include "languages/dwarf/hint_table.hpp"

#include "base/error.hpp"

namespace memwalk::dwarf {
namespace {

const DataType& typeNamed(const std::string& name, const DataType& owner, DebugProgram& program) {
  if (name == "char") return DataType::character();
  if (name == owner.name) return owner;
  const std::vector<const DataType*> types = program.findTypes(name, owner.entry);
  if (types.empty()) throw Error("the debug information has no type named {}", name);
  return *types.front();
}

DataType::Member memberNamed(const DataType& type, const std::string& name) {
  const std::optional<DataType::Member> member = type.find(name);
  if (!member) throw Error("{} has no member named {}", type.name.empty() ? "it" : type.name, name);
  return *member;
}

}  // namespace

HintTable::HintTable(const TypeHints* hints, DebugProgram& program) {
  if (hints == nullptr) return;
  for (const TypeHints::Hint& hint : hints->hints) {
    std::string fault = "the debug information has no type named " + hint.type;
    bool isUsed = false;
    for (const DataType* owner : program.findTypes(hint.type)) {
      try {
        add(hint, *owner, program);
        isUsed = true;
      } catch (const Error& error) {
        fault = error.what();
      }
    }
    if (!isUsed)
      caveats_.warn(
          fmt::format("The hint at {}:{} was not used: {}.", hints->path, hint.line, fault));
  }
}

void HintTable::add(const TypeHints::Hint& hint, const DataType& owner, DebugProgram& program) {
  DataType::Member pointer{"", 0, &owner};
  for (const std::string& name : hint.members) {
    const DataType::Member inner = memberNamed(*pointer.type, name);
    pointer = {inner.name, pointer.offset + inner.offset, inner.type};
  }
  if (!hint.members.empty() && pointer.type->bytes != program.program().memory.wordBytes())
    throw Error("{} is not the size of a pointer", pointer.name);

  std::vector<Pointer::Choice> choices;
  for (const TypeHints::Choice& written : hint.choices) {
    Pointer::Choice choice{&typeNamed(written.type, owner, program), written.isArray};
    if (!written.tag.empty()) {
      choice.isTagInTarget = hint.members.empty() || !owner.find(written.tag);
      choice.tag = choice.isTagInTarget
                       ? integerFieldOf(memberNamed(*choice.type, written.tag))
                       : integerFieldOf(memberNamed(owner, written.tag), pointer.offset);
      choice.value = written.value;
    }
    choices.push_back(choice);
  }

  // Later lines for one pointer add to its choices.
  std::vector<Pointer::Choice>* all = nullptr;
  if (hint.members.empty()) {
    all = &byTarget_[&owner];
  } else {
    std::vector<MemberHint>& members = byOwner_[&owner];
    const auto known = std::ranges::find(members, pointer.offset, &MemberHint::offset);
    all = known != members.end()
              ? &known->choices
              : &members.emplace_back(MemberHint{pointer.offset, hint.members}).choices;
  }
  all->insert(all->end(), choices.begin(), choices.end());
}

std::span<const HintTable::MemberHint> HintTable::membersOf(const DataType& type) const {
  const auto found = byOwner_.find(&type);
  return found != byOwner_.end() ? found->second : std::span<const MemberHint>();
}

std::vector<Pointer::Choice> HintTable::choicesFor(const DataType& type) const {
  const auto found = byTarget_.find(&type);
  return found != byTarget_.end() ? found->second : std::vector<Pointer::Choice>();
}

}  // namespace memwalk::dwarf
