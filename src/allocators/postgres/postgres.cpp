#include "allocators/postgres/postgres.hpp"

#include "allocators/postgres/context_reader.hpp"
#include "allocators/postgres/remedies.hpp"

namespace memwalk::postgres {
namespace {

class ContextTreeWalk {
 public:
  ContextTreeWalk(const Target& target, const Layout& layout, RegionHeap& heap)
      : image_(*target.image), names_(target), layout_(layout), heap_(heap) {}

  // Every path would begin with the top context's name, so its children's paths leave that out.
  void run(Address top) {
    const RegionHeap::Owner owner = heap_.ownerFor({}, "TopMemoryContext");
    if (!readContext(top, layout_, image_, heap_, owner))
      return heap_.reportDamage(owner, top, "the record of a context");
    for (pending_ = {{top, owner}}; !pending_.empty();) {
      const auto [context, itsOwner] = pending_.back();
      pending_.pop_back();
      readChildren(context, itsOwner, context == top);
    }
  }

 private:
  void readChildren(Address parent, RegionHeap::Owner above, bool isTop) {
    for (Address child = image_.pointer(parent + kFirstChild); child;
         child = image_.pointer(child + kNextChild)) {
      if (image_.pointer(child + kParent) != parent)
        return heap_.reportDamage(above, child, "the record of a child context");
      const RegionHeap::Owner owner =
          heap_.ownerFor(isTop ? std::nullopt : std::optional(above), nameOf(child));
      if (!readContext(child, layout_, image_, heap_, owner))
        return heap_.reportDamage(owner, child, "the record of a context");
      pending_.emplace_back(child, owner);
    }
  }

  // As in pg_backend_memory_contexts, a hash table's context goes by the table's name. Any other
  // ident may be SQL.
  std::string nameOf(Address context) {
    std::string name = names_.at(image_.pointer(context + kName));
    if (name == "dynahash") name = identifierAt(image_, image_.pointer(context + kIdent));
    return name.empty() ? "unnamed context" : name;
  }

  const Image& image_;
  ConstantNames names_;
  const Layout& layout_;
  RegionHeap& heap_;
  std::vector<std::pair<Address, RegionHeap::Owner>> pending_;
};

class MemoryContexts final : public RegionAllocator {
 public:
  std::string_view name() const override { return "postgres"; }

  bool locate(const Program& program) override {
    const Module* main = program.mainModule();
    if (main == nullptr || program.memory.wordBytes() != 8) return false;
    const std::optional<Range> top = main->exported("TopMemoryContext");
    if (!top) return false;
    top_ = program.memory.pointer(top->start);
    setParent_ = main->exported("MemoryContextSetParent").value_or(Range());
    return top_ && main->exported("AllocSetContextCreateInternal");
  }

  // A context that is between two parents is the one update that the walk would not notice.
  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& /*memory*/) const override {
    std::vector<pid_t> busy;
    for (const Thread& thread : threads) {
      if (setParent_.contains(thread.programCounter())) busy.push_back(thread.id());
    }
    return busy;
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    const std::optional<Layout> layout = Layout::of(top_, *target.image);
    if (!layout) {
      return facts.caveats.warn(
          "PostgreSQL's memory contexts count as plain malloc blocks. Either the top one is "
          "damaged, or this is not one of releases 14 to 18 built without assertions.");
    }
    RegionHeap heap({name(), "memory contexts", "MemoryContext", {"freed", "unused"}, remedyFor},
                    target, options, spans, facts);
    ContextTreeWalk(target, *layout, heap).run(top_);
    std::move(heap).finish();
  }

 private:
  Address top_;
  Range setParent_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<MemoryContexts>(); }

}  // namespace memwalk::postgres
