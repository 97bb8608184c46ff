#include "languages/dwarf/type_guesser.hpp"

#include <bit>

namespace memwalk::dwarf {
namespace {

// Every program has the system's structs, and the blocks of a library with no debug information
// would be taken for them.
bool isOfSystemHeader(const DataType& type) {
  const char* const file = dwarf_decl_file(type.entry.die());
  return file != nullptr && std::string_view(file).starts_with("/usr/include/");
}

bool passes(const ShapeCheck& check, TypeGuesser::Known known) {
  return known.type != nullptr ? check.isPlausible() : check.evidence() != 0;
}

}  // namespace

const std::vector<const DataType*>& TypeGuesser::candidatesFor(const Block& block, Known known) {
  constexpr uint64_t kLooseBytes = 16;
  const uint64_t exact = leastRequestFor(block);
  const uint64_t least = exact - (known.type != nullptr ? std::min(exact, kLooseBytes) : 0);
  const auto [entry, isNew] =
      candidates_.try_emplace({least, block.range.size(), known.type, known.offset});
  std::vector<const DataType*>& types = entry->second;
  if (!isNew) return types;
  for (DebugModule& module : layouts_.program().modules()) {
    for (const Entry& each : module.types.index().structsOfSize(least, block.range.size())) {
      const DataType& type = module.types.typeOf(each);
      const bool hasKnown =
          known.type == nullptr || (&type != known.type && type.embeds(*known.type, known.offset));
      // A case of a Rust enum is a struct of its own, as large as the whole.
      const bool isCase = type.language == SourceLanguage::Rust &&
                          module.types.index().scopeOf(each).tag() == DW_TAG_structure_type;
      if (hasKnown && type.kind == DataType::Kind::Struct && !type.name.empty() && !isCase &&
          !isPolymorphic(type) && isGivenFor(type.bytes, block))
        types.push_back(&type);
    }
  }
  std::ranges::sort(types);
  types.erase(std::unique(types.begin(), types.end()), types.end());
  return types;
}

// Blocks with the same pattern of pointers get the same answer, which spares trying each type.
uint64_t TypeGuesser::signatureOf(const Block& block, Known known) const {
  constexpr uint64_t kExaminedBytes = 512;
  const Image& image = *layouts_.program().program().target.image;
  uint64_t hash = 0;
  const auto add = [&](uint64_t value) {
    hash = (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15;
  };
  add(block.range.size());
  add(reinterpret_cast<uintptr_t>(known.type) + known.offset + known.leastEvidence);
  const Bytes bytes = slice(image.view(block.range), 0, kExaminedBytes);
  forEachWord(bytes, image.wordBytes(), [&](size_t /*offset*/, uint64_t word) {
    const Address value{word};
    const std::optional<Block> target =
        index_.bounds().contains(value) ? index_.find(value) : std::nullopt;
    if (!target) return add(word == 0 ? 0 : layouts_.program().isInModule(value) ? 1 : 2);
    add(target->range.start != value ? 3 : 4 + sizeClassOf(target->range.size()));
  });
  return hash;
}

ShapeCheck TypeGuesser::checkOf(const Block& block, const Layout& layout) const {
  ShapeCheck check(index_, layouts_);
  check.addObject(Object::in(*layouts_.program().program().target.image, block.range), layout);
  return check;
}

const Layout* TypeGuesser::guess(const Block& block, Known known) {
  const std::vector<const DataType*>& candidates = candidatesFor(block, known);
  if (candidates.empty()) return nullptr;
  const uint64_t signature = signatureOf(block, known);
  if (const auto seen = bySignature_.find(signature); seen != bySignature_.end())
    return seen->second != nullptr && passes(checkOf(block, *seen->second), known) ? seen->second
                                                                                   : nullptr;
  if (trialsLeft_ < candidates.size()) return nullptr;
  trialsLeft_ -= candidates.size();

  // The best explains more of the block's pointers than any other. After that, a block is seldom
  // larger than it has to be.
  const Layout* best = nullptr;
  std::pair<unsigned, bool> bestScore;
  bool isTied = false;
  for (const DataType* type : candidates) {
    const Layout& layout = layouts_.of(*type);
    const ShapeCheck check = checkOf(block, layout);
    if (!passes(check, known) || (known.type == nullptr && isOfSystemHeader(*type))) continue;
    const std::pair score(check.evidence(), fitOf(layout.bytes, block) == Fit::Exact);
    if (best != nullptr && score < bestScore) continue;
    isTied = best != nullptr && score == bestScore;
    best = &layout;
    bestScore = score;
  }
  const bool isSettled =
      !isTied && (known.type != nullptr || bestScore.first >= known.leastEvidence);
  return bySignature_[signature] = isSettled ? best : nullptr;
}

}  // namespace memwalk::dwarf
