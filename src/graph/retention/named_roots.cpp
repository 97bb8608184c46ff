#include "graph/retention/named_roots.hpp"

#include <fmt/core.h>

#include <map>

#include "graph/types/shapes.hpp"
#include "stacks/unwinder.hpp"
#include "symbols/demangle.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk {
namespace {

using RootKind = NamedRoot::Kind;

class RootNamer {
 public:
  RootNamer(const Target& target, const Heap& heap)
      : target_(target), image_(*target.image), heap_(heap) {}

  std::vector<NamedRoot> name(const Roots& roots) && {
    RangeSet rest = roots.data | roots.stacks;
    for (const ThreadStack& stack : findThreadStacks(target_, image_)) {
      if (stack.thread == nullptr) continue;
      const RangeSet live = RangeSet({stack.range}) & rest;
      rest = rest - live;
      named_.push_back({RootKind::Stack,
                        fmt::format("stack of thread {}", stack.thread->id()),
                        {live.begin(), live.end()}});
    }
    Unwinder symbols(target_, image_);
    for (const Module& module : findModules(target_, image_)) {
      const RangeSet data = (module.data() | RangeSet({module.range()})) & rest;
      rest = rest - data;
      addVariables(module, data, symbols);
    }
    addMappings(rest);
    named_.push_back({RootKind::Registers, "a thread's registers"});
    if (!roots.inKernel.empty())
      named_.push_back({RootKind::Kernel, "the kernel, for epoll, a timer or io_uring"});
    addHeldBlocks(roots);
    return std::move(named_);
  }

 private:
  struct Word {
    Address place;
    Block block;
  };

  std::vector<Word> pointersIn(const RangeSet& data) const {
    std::vector<Word> words;
    for (const Range range : data) {
      for (const Extent& extent : image_.extentsIn(range)) {
        const Range part =
            extent.range.clippedTo({range.start.alignedUp(image_.wordBytes()), range.end});
        forEachWord(extent.bytes(part), image_.wordBytes(), [&](size_t offset, uint64_t word) {
          if (!heap_.index.bounds().contains(Address{word})) return;
          if (const std::optional<Block> block = heap_.index.find({word}))
            words.push_back({part.start + offset, *block});
        });
      }
    }
    return words;
  }

  // The ends of a list or a tree are of one size, and a hash table's two pointers are a word apart.
  bool belongTogether(const Word& first, const Word& second) const {
    const unsigned word = image_.wordBytes();
    if (second.place == first.place + 2 * word) {
      const Range table = Range::sized(first.place, types::HashTable::kWords * word);
      return types::hashTableAt({image_.view(table), word}).has_value();
    }
    const auto [smaller, larger] = std::minmax(first.block.bytes, second.block.bytes);
    return second.place == first.place + word && larger - smaller <= 2 * word &&
           (first.block.number == second.block.number || larger <= kPageBytes);
  }

  void addVariables(const Module& module, const RangeSet& data, Unwinder& symbols) {
    const std::vector<Word> words = pointersIn(data);
    const std::vector<Variable> variables =
        words.empty() ? std::vector<Variable>() : symbols.variablesOf(module);
    const std::string file(module.name());
    std::vector<Range> taken;
    for (size_t i = 0; i < words.size(); ++i) {
      const Range word = Range::sized(words[i].place, image_.wordBytes());
      const Variable* variable = containing(variables, word.start);
      const bool continues = i > 0 && variable == containing(variables, words[i - 1].place) &&
                             (variable != nullptr || belongTogether(words[i - 1], words[i]));
      if (!continues) {
        named_.push_back(
            {RootKind::Variable,
             variable != nullptr
                 ? fmt::format("{} in {}", tidied(demangled(std::string(variable->symbol))), file)
                 : fmt::format("{}+{}", file, hex(word.start.value - module.bias))});
      }
      named_.back().memory.push_back(word);
      taken.push_back(word);
    }
    // For the sake of tagged pointers.
    const RangeSet rest = data - RangeSet(std::move(taken));
    named_.push_back({RootKind::Variable, "data of " + file, {rest.begin(), rest.end()}});
  }

  void addMappings(const RangeSet& memory) {
    std::map<std::string, std::vector<Range>> byName;
    for (const Range range : memory) {
      for (const Region& region : overlapping(target_.regions, range)) {
        byName[region.name.empty() ? "anonymous memory" : region.name].push_back(
            range.clippedTo(region.range));
      }
    }
    for (auto& [name, ranges] : byName)
      named_.push_back({RootKind::Mapping, name, std::move(ranges)});
  }

  void addHeldBlocks(const Roots& roots) {
    const auto add = [&](std::string name, const std::vector<Address>& addresses) {
      named_.push_back({RootKind::Other, std::move(name)});
      for (const Address address : addresses) {
        if (const auto block = heap_.index.find(address))
          named_.back().blocks.push_back(block->number);
      }
    };
    add("kept on purpose", roots.intentional);
    add("the C library or an allocator", roots.blocks);
    for (const Block& block : roots.lenders) named_.back().blocks.push_back(block.number);
    add("uncollectable objects", {});
    for (const Span& span : heap_.index.spans()) {
      if (!span.traits.root) continue;
      span.blocks.forEachBlock(
          [&](Range block) { named_.back().blocks.push_back(span.blocks.numberAt(block.start)); });
    }
  }

  const Target& target_;
  const Image& image_;
  const Heap& heap_;
  std::vector<NamedRoot> named_;
};

}  // namespace

std::vector<NamedRoot> nameRoots(const Target& target, const Heap& heap, const Roots& roots) {
  return RootNamer(target, heap).name(roots);
}

}  // namespace memwalk
