#include "graph/block_types.hpp"

#include <absl/container/btree_map.h>
#include <fmt/core.h>

#include "base/parallel.hpp"
#include "base/progress.hpp"
#include "graph/link_scanner.hpp"

namespace memwalk {
namespace {

// Of the pointers to a nameless block, the one whose source tells the most names its holder.
enum HolderRank : unsigned { kInterior = 1, kSameType, kNameless, kRoot, kNamed };
static_assert(kNamed < TypeProposals::kFirstRankWithType);

class Typing {
 public:
  Typing(const Image& image, const BlockIndex& index, const ObjectModels& models, TypeTable& table,
         const TypingOptions& options, ZeroedArray<TypeNumber>& numbers)
      : image_(image),
        index_(index),
        models_(models),
        options_(options),
        table_(table),
        numbers_(numbers),
        proposals_(index.size()) {}

  std::vector<Type> run(const Roots& roots) {
    nameRoots(roots);
    inParallel([&](const Share& share) { readBlocks(share); });
    readRoots();
    inParallel([&](const Share& share) { applyProposals(share); });
    if (options_.withHolders) {
      classifyTypes();
      findHolders();
      nameHolders();
    }
    std::vector<Type> types;
    for (TypeNumber number = 0; number < table_.size(); ++number) types.push_back(table_[number]);
    return types;
  }

 private:
  struct NamedMemory {
    const RangeSet& memory;
    TypeNumber name;
  };

  // Some of the blocks that are to be typed.
  struct Share {
    const Typing& typing;
    uint64_t first;
    uint64_t end;

    BlockNumber numberAt(uint64_t position) const {
      return typing.options_.only ? (*typing.options_.only)[position] : position;
    }
    template <class Visit>
    void forEachNumber(Visit visit) const {
      for (uint64_t i = first; i < end; ++i) visit(numberAt(i));
    }
    template <class Visit>
    void forEachBlock(Visit visit) const {
      if (!typing.options_.only) return typing.index_.forEach(first, end, visit);
      typing.index_.forEach(typing.options_.only->subspan(first, end - first), visit);
    }
  };

  void inParallel(const std::function<void(const Share&)>& work) const {
    parallelForParts(options_.only ? options_.only->size() : index_.size(),
                     [&](size_t first, size_t end) {
                       work({*this, first, end});
                     });
  }

  void nameRoots(const Roots& roots) {
    for (const Root& root : roots.list) {
      // A mapping may be a runtime's whole heap, which is not worth reading for a few blocks.
      if (root.memory.empty() || (root.kind == Root::Kind::Mapping && options_.only)) continue;
      std::string name = root.kind == Root::Kind::Data    ? fmt::format("a global of {}", root.name)
                         : root.kind == Root::Kind::Stack ? "a stack"
                         : root.name.ends_with(" heap")   ? "the " + root.name  // a runtime's
                                                          : "mapped memory";
      roots_.push_back({root.memory, table_.numberOf({Type::Kind::Class, std::move(name)})});
    }
  }

  std::vector<std::unique_ptr<TypeReader>> makeReaders() {
    std::vector<std::unique_ptr<TypeReader>> readers;
    for (const auto& model : models_) {
      if (auto reader = options_.byShapeAlone ? model->makeShapeReader(table_, proposals_)
                                              : model->makeTypeReader(table_, proposals_))
        readers.push_back(std::move(reader));
    }
    return readers;
  }

  // A batch is small enough to stay in the cache from one model to the next.
  void readBlocks(const Share& share) {
    constexpr size_t kBatchBlocks = 128;
    const auto readers = makeReaders();
    TypesBySize unknown(table_, {});
    std::array<Block, kBatchBlocks> batch{};
    size_t count = 0;
    const auto flush = [&] {
      std::span<Block> untyped = std::span(batch).first(std::exchange(count, 0));
      for (const auto& reader : readers) {
        std::array<TypeNumber, kBatchBlocks> types{};
        reader->readBlocks(untyped, types);
        size_t left = 0;
        for (size_t i = 0; i < untyped.size(); ++i) {
          numbers_[untyped[i].number] = types[i];
          if (types[i] == 0) untyped[left++] = untyped[i];
        }
        untyped = untyped.first(left);
      }
      for (const Block& block : untyped) numbers_[block.number] = unknown.numberOf(block.bytes);
    };
    share.forEachBlock([&](const Block& block) {
      batch[count++] = block;
      if (count == kBatchBlocks) flush();
    });
    flush();
    for (const auto& reader : readers) reader->finish();
  }

  void readRoots() {
    for (const auto& reader : makeReaders()) {
      for (size_t root = 0; root < roots_.size(); ++root) {
        for (const Range range : roots_[root].memory) reader->readRoot(range, index_.size() + root);
      }
      reader->finish();
    }
  }

  // What a container says of a block beats the block's own looks, which may be its first element's.
  // A language's own object is no element, and its tables can look like a vector. No shape beats a
  // declaration.
  void applyProposals(const Share& share) {
    std::vector<bool> isSettled(table_.size());
    for (TypeNumber number = 0; number < isSettled.size(); ++number)
      isSettled[number] = table_[number].kind == Type::Kind::Builtin || table_[number].isDeclared;
    share.forEachNumber([&](BlockNumber block) {
      const TypeNumber proposed = proposals_[block].type;
      if (proposed != 0 && !isSettled[numbers_[block]]) numbers_[block] = proposed;
    });
  }

  void classifyTypes() {
    for (TypeNumber number = 0; number < table_.size(); ++number) {
      const Type& type = table_[number];
      isNameless_.push_back(number != 0 && type.isNameless() && !type.isDeclared);
      wantsHolder_.push_back(type.isNameless() || type.kind == Type::Kind::StringData ||
                             type.kind == Type::Kind::ArrayData);
    }
  }

  // Most words can be passed over for pointing where no nameless block is.
  PageFilter pagesOfNamelessBlocks() {
    PageFilter pages;
    inParallel([&](const Share& share) {
      BlockIndex::Cursor cursor(index_);
      share.forEachNumber([&](BlockNumber block) {
        if (isNameless_[numbers_[block]] != 0) pages.add(cursor.seek(block).range.start);
      });
    });
    return pages;
  }

  // Reading straight through what lies between the blocks too is quicker than telling them apart.
  MEMWALK_HOT bool mayPointInto(const Share& row, const PageFilter& pages) const {
    if (options_.only) return true;
    const Block first = index_[row.first];
    const Block last = index_[row.end - 1];
    // Where slots are known, an encoded pointer leads only to an object of a known class.
    if (first.span != last.span || (first.span->encoding && !first.span->slots)) return true;
    const Range range{first.range.start.alignedDown(image_.wordBytes()), last.range.end};
    const Range bounds = index_.bounds();
    int any = 0;
    for (const Extent& extent : image_.extentsIn(range)) {
      forEachWord(extent.bytes(range), image_.wordBytes(), [&](size_t /*offset*/, uint64_t word) {
        any |= static_cast<int>(Address{word} - bounds.start < bounds.size()) &
               static_cast<int>(pages.mayHave({word}));
      });
    }
    return any != 0;
  }

  unsigned rankOf(const Link& link) const {
    if (!link.pointer.holdsBlock()) return kInterior;
    if (link.source >= index_.size()) return kRoot;
    const TypeNumber holder = numbers_[link.source];
    if (holder == numbers_[link.pointer.block]) return kSameType;
    return isNameless_[holder] != 0 ? kNameless : kNamed;
  }

  void findHolders() {
    const PageFilter pages = pagesOfNamelessBlocks();
    const auto note = [&](std::span<const Link> links) {
      for (const Link& link : links) {
        prefetchLine(&numbers_[link.pointer.block]);
        proposals_.prefetch(link.pointer.block);
      }
      for (const Link& link : links) {
        if (isNameless_[numbers_[link.pointer.block]] != 0 && link.source != link.pointer.block)
          proposals_.propose(link.pointer.block, {rankOf(link), link.source});
      }
    };
    inParallel([&](const Share& share) {
      constexpr uint64_t kRow = 256;
      LinkScanner scanner(image_, index_, note, {.wanted = &pages});
      for (uint64_t first = share.first; first < share.end; first += kRow) {
        const Share row{*this, first, std::min(first + kRow, share.end)};
        if (mayPointInto(row, pages))
          row.forEachBlock([&](const Block& block) { scanner.scan(block); });
      }
      scanner.finish();
    });
    LinkScanner scanner(image_, index_, note, {.wanted = &pages});
    for (size_t root = 0; root < roots_.size(); ++root) {
      for (const Range range : roots_[root].memory) scanner.scan(range, index_.size() + root);
    }
    scanner.finish();
  }

  // A holder goes by its own name, without that of its holder, so none is renamed until all are.
  void nameHolders() {
    constexpr BlockNumber kAhead = 32;
    inParallel([&](const Share& share) {
      absl::btree_map<uint64_t, TypeNumber> known;
      const BlockNumber last = share.numberAt(share.end - 1);
      share.forEachNumber([&](BlockNumber block) {
        if (block + kAhead <= last) {
          const uint64_t later = proposals_[block + kAhead].holder;
          if (later < index_.size()) prefetchLine(&numbers_[later]);
        }
        const TypeNumber own = numbers_[block];
        const TypeProposals::Proposal proposal = proposals_[block];
        if (proposal.rank == 0) return;
        if (wantsHolder_[own] == 0) return proposals_.settle(block, own);
        const TypeNumber holder = proposal.holder < index_.size()
                                      ? numbers_[proposal.holder]
                                      : roots_[proposal.holder - index_.size()].name;
        TypeNumber& number = known[uint64_t{own} << 32 | holder];
        if (number == 0) number = table_.numberOf(withHolder(table_[own], table_[holder]));
        proposals_.settle(block, number);
      });
    });
    inParallel([&](const Share& share) { applyProposals(share); });
  }

  static Type withHolder(Type type, const Type& holder) {
    type.heldBy = holder.kind == Type::Kind::Class ? holder.ownName() : holder.objectName();
    type.guessed = type.guessed || holder.guessed;
    return type;
  }

  const Image& image_;
  const BlockIndex& index_;
  const ObjectModels& models_;
  const TypingOptions& options_;
  TypeTable& table_;
  std::vector<NamedMemory> roots_;  // as holders, they are numbered after the blocks
  ZeroedArray<TypeNumber>& numbers_;
  TypeProposals proposals_;
  std::vector<uint8_t> isNameless_;  // these two by type
  std::vector<uint8_t> wantsHolder_;
};

}  // namespace

BlockTypes::BlockTypes(const Image& image, const BlockIndex& index, const Roots& roots,
                       const ObjectModels& models, TypeTable& table, const TypingOptions& options)
    : numbers_(index.size()), types_(1) {
  if (index.size() == 0 || (options.only && options.only->empty())) return;
  for (const auto& model : models) {
    if (!options.byShapeAlone) model->prepareTypes(options.hasReachable);
  }
  Progress::begin("telling types");
  types_ = Typing(image, index, models, table, options, numbers_).run(roots);
  if (types_.size() > UINT16_MAX || options.only) return;
  narrowNumbers_ = ZeroedArray<uint16_t>(index.size());
  parallelForParts(index.size(), [&](size_t first, size_t end) {
    for (size_t block = first; block < end; ++block)
      narrowNumbers_[block] = static_cast<uint16_t>(numbers_[block]);
  });
  numbers_ = ZeroedArray<TypeNumber>();
}

}  // namespace memwalk
