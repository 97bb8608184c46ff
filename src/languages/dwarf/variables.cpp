#include "languages/dwarf/variables.hpp"

#include <elf.h>

#include "base/text.hpp"
#include "debuginfo/dwarf/locals.hpp"
#include "debuginfo/dwarf/type_names.hpp"

namespace memwalk::dwarf {
namespace {

// Reading a variable's type costs far more than looking at its words.
bool pointsIntoHeap(Bytes bytes, const Walker& walker) {
  bool found = false;
  forEachWord(bytes, walker.image().wordBytes(),
              [&](size_t /*offset*/, uint64_t word) { found = found || walker.findBlock({word}); });
  return found;
}

bool pointsIntoHeap(Range range, const Walker& walker) {
  range.start = range.start.alignedUp(walker.image().wordBytes());
  return std::ranges::any_of(walker.image().extentsIn(range), [&](const Extent& extent) {
    return pointsIntoHeap(extent.bytes(range), walker);
  });
}

// Rust's thread_local! hides its static in closures, below a scope that has the variable's name.
std::string nameOfGlobal(const Entry& entry, const DwarfIndex& index) {
  const std::string name = index.qualifiedName(entry);
  if (index.languageOf(entry) != SourceLanguage::Rust) return shortName(name, SourceLanguage::Cxx);
  return name.substr(0, std::min(name.find("::{constant#"), name.find("::__getit")));
}

// glibc tells debuggers where a loaded module's record has its number in each thread's table.
std::optional<uint64_t> tlsNumberOf(const Module& module, const Program& program) {
  constexpr std::string_view kDescriptor = "_thread_db_link_map_l_tls_modid";
  constexpr int kMostModules = 10'000;
  if (module.isMain) return 1;
  const Module* const libc = program.findModule(kDescriptor);
  const Module* const loader = program.findModule("_r_debug");
  const std::optional<Range> dynamic = module.segment(PT_DYNAMIC);
  if (libc == nullptr || loader == nullptr || !dynamic) return std::nullopt;
  const Memory& memory = program.memory;
  const uint64_t word = memory.wordBytes();
  const uint64_t offset =
      memory.integer(libc->exported(kDescriptor)->start + 2 * sizeof(uint32_t), 4).value_or(0);
  Address record = memory.pointer(loader->exported("_r_debug")->start + word);
  for (int i = 0; record && i < kMostModules; ++i, record = memory.pointer(record + 3 * word)) {
    if (memory.pointer(record + 2 * word) == dynamic->start) return memory.word(record + offset);
  }
  return std::nullopt;
}

// The module's thread-locals, in each thread that has them.
std::vector<Range> findTls(const Module& module, const Program& program) {
  const std::optional<Range> segment = module.segment(PT_TLS);
  const std::optional<uint64_t> number = segment ? tlsNumberOf(module, program) : std::nullopt;
  if (!number) return {};
  const Memory& memory = program.memory;
  const bool isMusl = std::ranges::any_of(
      program.modules, [](const Module& each) { return each.regions.front()->isOfMusl(); });
  const uint64_t entryBytes = uint64_t{memory.wordBytes()} * (isMusl ? 1 : 2);
  std::vector<Range> blocks;
  for (const Thread& thread : program.target.threads) {
    const Address table = memory.pointer(thread.threadPointer() + thread.arch().tls.blockTable);
    if (isMusl || *number <= memory.word(table - entryBytes))
      blocks.push_back(Range::sized(memory.pointer(table + *number * entryBytes), segment->size()));
  }
  return blocks;
}

void visitGlobalsOf(DebugModule& module, Walker& walker) {
  const DwarfIndex& index = module.types.index();
  const RangeSet data = module.module.data();
  const std::vector<Range> tls = findTls(module.module, walker.layouts().program().program());
  const std::vector<DwarfIndex::Variable>& variables = index.variables();
  for (size_t i = 0; i < variables.size(); ++i) {
    const DwarfIndex::Variable& variable = variables[i];
    const bool hasNext =
        i + 1 < variables.size() && variables[i + 1].isThreadLocal == variable.isThreadLocal;
    const uint64_t mostBytes = hasNext ? variables[i + 1].address - variable.address : UINT64_MAX;
    const auto visit = [&](Address address, Range bounds) {
      if (!bounds.contains(address) ||
          !pointsIntoHeap(Range::sized(address, mostBytes).clippedTo(bounds), walker))
        return;
      const DataType& type = module.types.typeOf(variable.entry.type());
      if (type.bytes > bounds.end - address) return;
      walker.visitVariable({Step::Kind::Symbol, nameOfGlobal(variable.entry, index),
                            std::string(module.module.name())},
                           type, address);
    };
    if (variable.isThreadLocal) {
      // In split DWARF, gcc gives its address in the module's template.
      const Range segment = module.module.segment(PT_TLS).value_or(Range());
      const Address inTemplate{variable.address + module.bias};
      const uint64_t offset =
          variable.address >= segment.size() ? inTemplate - segment.start : variable.address;
      for (const Range block : tls) visit(block.start + offset, block);
    } else {
      for (const Range range : data) visit({variable.address + module.bias}, range);
    }
  }
}

class FrameVisitor {
 public:
  FrameVisitor(const FrameState& frame, DebugModule& module, Walker& walker)
      : frame_(frame), module_(module), walker_(walker) {}

  void visit(const Local& local) {
    const DwarfIndex& index = module_.types.index();
    if (!local.address && !pointsIntoHeap(Bytes(local.value), walker_)) return;
    const SourceLanguage language = index.languageOf(local.function);
    const std::string function = index.qualifiedName(local.function);
    if (isLibraryName(function, language) || local.entry.name().empty()) return;
    const DataType& type = module_.types.typeOf(local.entry.type());
    const Target& target = walker_.layouts().program().program().target;
    const Region* const stack = target.regionAt(local.address);
    const Range memory = Range::sized(local.address, type.bytes);
    if (local.address && (stack == nullptr || !stack->range.contains(memory) ||
                          walker_.findBlock(local.address) || !pointsIntoHeap(memory, walker_)))
      return;

    if (places_.empty()) places_ = walker_.layouts().program().symbolizer().framesAt(frame_.code);
    const Frame& place =
        places_[places_.size() - 1 - std::min<size_t>(local.inlinedDepth, places_.size() - 1)];
    // Its place on the stack is set aside, and has leftovers, before its declaration is reached.
    const auto lineOf = [](const Entry& entry) {
      return entry.declaration().number(DW_AT_decl_line);
    };
    if (local.address && place.line >= lineOf(local.function) && place.line < lineOf(local.entry))
      return;
    walker_.visitVariable(
        {Step::Kind::Local, std::string(local.entry.name()), shortName(function, language),
         std::string(baseName(place.file.value_or(std::string(module_.module.name())))),
         place.line.value_or(0)},
        type, local.address, local.value);
  }

 private:
  const FrameState& frame_;
  DebugModule& module_;
  Walker& walker_;
  std::vector<Frame> places_;  // innermost first
};

}  // namespace

void visitGlobals(Walker& walker) {
  for (DebugModule& module : walker.layouts().program().modules()) visitGlobalsOf(module, walker);
}

void visitLocals(Walker& walker, Unwinder& unwinder) {
  DebugProgram& program = walker.layouts().program();
  for (const Thread& thread : program.program().target.threads) {
    std::vector<FrameState> frames =
        unwinder.frames(thread, [](const FrameState& /*frame*/) { return true; });
    std::ranges::reverse(frames);
    for (const FrameState& frame : frames) {
      DebugModule* const module = program.moduleAt(frame.code);
      if (module == nullptr) continue;
      FrameVisitor visitor(frame, *module, walker);
      for (const Local& local : findLocals(module->functionAt(frame.code), frame, module->bias,
                                           thread.arch(), walker.image()))
        visitor.visit(local);
    }
  }
}

}  // namespace memwalk::dwarf
