#include "languages/python/frames.hpp"

#include "base/text.hpp"
#include "languages/python/line_table.hpp"

namespace memwalk::python {
namespace {

constexpr uint64_t kTagBits = 3;

}  // namespace

const std::vector<std::string>& FrameReader::localNamesOf(Address code) {
  constexpr uint64_t kFreeNames = 80;
  constexpr uint64_t kCellNames = 88;
  const auto [known, isNew] = names_.try_emplace(code);
  std::vector<std::string>& names = known->second;
  if (!isNew || !builtins_.classes().is(code, Base::Code)) return names;
  const auto append = [&](uint64_t offset) {
    for (const Address name : builtins_.tupleItems(builtins_.member(code, offset)))
      names.push_back(builtins_.identifierOf(name));
  };
  append(layout_.code.localNames);
  if (!layout_.isAtLeast(11)) {
    append(kCellNames);
    append(kFreeNames);
  }
  return names;
}

uint64_t FrameReader::offsetOfInstruction(Address frame, Address code) const {
  constexpr uint64_t kCopyNumber = 72;
  constexpr uint64_t kCopies = 208;
  const Image& image = builtins_.image();
  const Address place = frame + layout_.frame.instruction;
  if (!layout_.isAtLeast(11))
    return std::max<int64_t>(builtins_.int32At(place), 0) * (layout_.minor == 10 ? 2 : 1);
  Address start = code + layout_.shift + layout_.code.instructions;
  // A thread may run a copy of its own.
  if (layout_.isFreeThreaded && layout_.isAtLeast(14))
    start = image.pointer(builtins_.member(code, kCopies) +
                          kWord * (1 + builtins_.int32At(frame + kCopyNumber)));
  return std::max(image.pointer(place), start) - start;
}

// Null if it has none.
Address FrameReader::codeOf(Address frame) {
  const Address code =
      builtins_.image().pointer(frame + layout_.frame.code).alignedDown(kTagBits + 1);
  return builtins_.classes().is(code, Base::Code) ? code : Address();
}

Step FrameReader::nameOfFrame(Address code, uint64_t instruction) {
  const Layout::Code& at = layout_.code;
  return {.kind = Step::Kind::Local,
          .scope = builtins_.textOf(builtins_.member(code, at.name)),
          .file = std::string(baseName(builtins_.textOf(builtins_.member(code, at.file)))),
          .number = lineAt(instruction, builtins_.bytesOf(builtins_.member(code, at.lineTable)),
                           builtins_.smallMember(code, at.firstLine), layout_.minor)};
}

const std::vector<Step>& FrameReader::stepsAt(Address code, uint64_t instruction) {
  const auto [known, isNew] = steps_.try_emplace({code, instruction});
  if (!isNew) return known->second;
  const Step frame = nameOfFrame(code, instruction);
  for (const std::string& name : localNamesOf(code)) known->second.emplace_back(frame).name = name;
  return known->second;
}

// With the locals. Nothing if the frame does not say.
std::optional<uint64_t> FrameReader::countSlots(Address frame, size_t locals) const {
  constexpr uint64_t kMostSlots = 1 << 16;
  const Address place = frame + layout_.frame.stackTop;
  const uint64_t count =
      layout_.minor == 10 ? locals + std::max<int64_t>(builtins_.int32At(place), 0)
      : layout_.minor >= 11 && layout_.minor <= 13
          ? builtins_.int32At(place)
          : (builtins_.image().pointer(place) - (frame + layout_.frame.locals)) / kWord;
  return count <= kMostSlots ? std::optional(count) : std::nullopt;
}

std::span<const Slot> FrameReader::slotsOf(Address frame, bool isRunning) {
  slots_.clear();
  const Address code = codeOf(frame);
  if (!code) return {};
  const std::vector<Step>& locals = stepsAt(code, offsetOfInstruction(frame, code));
  const uint64_t count =
      isRunning ? locals.size() : countSlots(frame, locals.size()).value_or(locals.size());
  size_t position = 0;
  builtins_.forEachItem(builtins_.array(frame + layout_.frame.locals, count), [&](Address word) {
    const Step* name = position < locals.size() ? &locals[position] : nullptr;
    ++position;
    // From 3.14, the low bits mark a borrowed reference with 1, and a small integer with 3.
    const uint64_t tag = word.value & kTagBits;
    if (tag != kTagBits && word.value != tag) slots_.push_back({word - tag, tag == 0, name});
  });
  return slots_;
}

std::vector<Address> FrameReader::stackOf(Address frame, Step& name) {
  const Address code = codeOf(frame);
  if (!code) return {};
  name = nameOfFrame(code, offsetOfInstruction(frame, code));
  const uint64_t stackSize = layout_.code.argumentCount + (layout_.isAtLeast(11) ? 12 : 16);
  const Address first = frame + layout_.frame.locals + localNamesOf(code).size() * kWord;
  std::vector<Address> values;
  builtins_.forEachItem(
      builtins_.array(first, builtins_.smallMember(code, stackSize)), [&](Address word) {
        if (word.value % kWord == 0 && builtins_.classes().classOf(word) != nullptr)
          values.push_back(word);
      });
  return values;
}

}  // namespace memwalk::python
