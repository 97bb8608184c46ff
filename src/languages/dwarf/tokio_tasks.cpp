#include "languages/dwarf/tokio_tasks.hpp"

#include "debuginfo/dwarf/type_names.hpp"

namespace memwalk::dwarf {

TokioTasks::TokioTasks(Walker& walker) : walker_(walker) {
  for (DebugModule& module : walker.layouts().program().modules()) {
    const DataType* const header =
        module.types.findDefinition("tokio::runtime::task::core::Header");
    const auto vtable = header != nullptr ? header->find("vtable") : std::nullopt;
    const auto state = header != nullptr ? header->find("state") : std::nullopt;
    const auto poll = vtable ? vtable->type->target->find("poll") : std::nullopt;
    if (!state || !poll) continue;
    vtableOffset_ = vtable->offset;
    stateOffset_ = state->offset;
    pollOffset_ = poll->offset;
  }
}

// poll<T, S> is for a Cell<T, S>.
TokioTasks::Kind TokioTasks::readKind(Address vtable) {
  constexpr std::string_view kPoll = "poll";
  Layouts& layouts = walker_.layouts();
  const Address code = walker_.image().pointer(vtable + pollOffset_);
  DebugModule* const module = layouts.program().moduleAt(code);
  const std::string_view function = module != nullptr ? module->functionAt(code).name() : "";
  if (!function.starts_with("poll<")) return {};
  const DataType* const cell = module->types.findDefinition(
      "tokio::runtime::task::core::Cell" + std::string(function.substr(kPoll.size())));
  if (cell == nullptr) return {};
  constexpr size_t kLongestWhole = 40;
  std::string future = displayName(cell->argument(0));
  if (future.size() > kLongestWhole && future.ends_with('>'))
    future = future.substr(0, future.find('<')) + "<...>";
  const Type name{.kind = Type::Kind::Class,
                  .name = "task of " + future,
                  .isDeclared = true,
                  .elementName = "task"};
  return {&layouts.compose(name, {{"", 0, cell}}, cell->bytes), future};
}

void TokioTasks::examine(const Block& block) {
  constexpr uint64_t kComplete = 2;
  const Address vtable = walker_.image().pointer(block.range.start + *vtableOffset_);
  if (!walker_.layouts().program().isInModule(vtable)) return;
  const auto [known, isNew] = byVtable_.try_emplace(vtable);
  Kind& kind = known->second;
  if (isNew) kind = readKind(vtable);
  // A cell is aligned to a cache line, for which an allocator may add that much.
  constexpr uint64_t kLargestPadding = 128;
  if (kind.layout == nullptr || kind.layout->bytes > block.range.size() ||
      !isGivenFor(std::min(block.range.size(), kind.layout->bytes + kLargestPadding), block))
    return;
  walker_.follower().adopt(block, *kind.layout);
  // One that has ended is kept by whoever has its JoinHandle.
  if ((walker_.image().word(block.range.start + stateOffset_) & kComplete) != 0) return;
  kind.running.push_back(block.range.start);
  walker_.claims().noteOwner(block.number);
}

void TokioTasks::addRoots() {
  for (const auto& [vtable, kind] : byVtable_) {
    if (!kind.running.empty())
      walker_.addRoot({Step::Kind::Tasks, kind.future}, kind.running, Label::element());
  }
  addSharedState();
}

// A service's state is the one Arc of its type, and every task has it. It belongs to none of them.
void TokioTasks::addSharedState() {
  constexpr uint64_t kManyOwners = 8;
  const Layouts& layouts = walker_.layouts();
  std::vector<std::pair<uint64_t, Address>> instances(layouts.size() + 1);  // by layout
  walker_.index().forEach(0, walker_.index().size(), [&](const Block& block) {
    auto& [count, last] = instances[walker_.claims()[block.number].layout];
    ++count;
    last = block.range.start;
  });
  for (uint32_t number = 1; number < instances.size(); ++number) {
    const auto& [count, block] = instances[number];
    const Layout& layout = layouts[number];
    if (count == 1 && layout.hasReferenceCounts && walker_.image().word(block) >= kManyOwners &&
        !layout.parts.front().type->name.starts_with("tokio::"))
      walker_.addRoot({Step::Kind::Global, layouts.types()[layout.name].name}, {&block, 1},
                      Label::value());
  }
}

}  // namespace memwalk::dwarf
