#include "stacks/unwinder.hpp"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <list>

#include "stacks/debug_files.hpp"
#include "stacks/jit_frame.hpp"
#include "symbols/demangle.hpp"

namespace memwalk {
namespace {

constexpr size_t kMostFrames = 64;
constexpr unsigned kDwarfRbp = 6;
constexpr unsigned kDwarfRsp = 7;

// Collects the frames that libdw finds, and stops it at one that we know better how to leave.
struct Walk {
  const Target& target;
  const Memory& memory;
  const JitCode& code;
  std::vector<Address> addresses;
  std::optional<CallerFrame> resumeAt;

  static int visit(Dwfl_Frame* frame, void* self) {
    Walk& walk = *static_cast<Walk*>(self);
    Dwarf_Addr address = 0;
    bool isInterrupted = false;
    if (!dwfl_frame_pc(frame, &address, &isInterrupted) || address == 0) return DWARF_CB_ABORT;
    walk.addresses.push_back({isInterrupted ? address : address - 1});
    if (walk.addresses.size() >= kMostFrames) return DWARF_CB_ABORT;
    const std::optional<Address> method = walk.code.startOf(walk.addresses.back());
    if (Dwarf_Word stack = 0; method && dwfl_frame_reg(frame, kDwarfRsp, &stack) == 0)
      walk.resumeAt = callerByPrologue(*method, {stack}, walk.target, walk.memory);
    return walk.resumeAt ? DWARF_CB_ABORT : DWARF_CB_OK;
  }
};

// Collects the registers of each frame.
struct RegisterWalk {
  const Arch& arch;
  const std::function<bool(const FrameState&)>& goesOn;
  std::vector<FrameState> frames;

  static int visit(Dwfl_Frame* frame, void* self) {
    RegisterWalk& walk = *static_cast<RegisterWalk*>(self);
    const Arch::Registers& layout = walk.arch.registers;
    Dwarf_Addr address = 0;
    bool isInterrupted = false;
    if (!dwfl_frame_pc(frame, &address, &isInterrupted) || address == 0) return DWARF_CB_ABORT;
    FrameState& state =
        walk.frames.emplace_back(FrameState{{isInterrupted ? address : address - 1}});
    for (unsigned number = 0; number < layout.byDwarfNumber.size(); ++number) {
      const unsigned position = layout.byDwarfNumber[number];
      Dwarf_Word value = 0;
      if (dwfl_frame_reg(frame, number, &value) != 0) continue;
      if (position == layout.stackPointer) state.stackPointer = {value};
      if (number == kDwarfRbp) state.framePointer = {value};
      if (std::ranges::count(layout.calleeSaved, position) != 0) state.preserved.push_back(value);
    }
    return walk.frames.size() < kMostFrames && walk.goesOn(state) ? DWARF_CB_OK : DWARF_CB_ABORT;
  }
};

bool hasOwnDwarf(Dwfl_Module* module) {
  GElf_Addr bias = 0;
  Elf* const elf = dwfl_module_getelf(module, &bias);
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    const char* const name = elf_strptr(elf, names, header.sh_name);
    if (name != nullptr && std::string_view(name) == ".debug_info") return true;
  }
  return false;
}

// The file, as far as it was loaded. Section headers never are.
std::vector<std::byte> rebuildFile(const Module& module, const Memory& memory) {
  constexpr uint64_t kLargestFile = 256 * kMiB;
  std::vector<std::byte> file;
  for (const ElfView::Segment& segment : module.segments) {
    if (segment.type != PT_LOAD || segment.fileOffset > kLargestFile ||
        segment.fileBytes > kLargestFile)
      continue;
    file.resize(std::max(file.size(), segment.fileOffset + segment.fileBytes));
    const bool isWhole = memory.read(
        segment.range.start, std::span(file).subspan(segment.fileOffset, segment.fileBytes));
    // The first has the symbols' hash table, and libdw would search one of zeros for hours.
    if (!isWhole && segment.fileOffset == 0) return {};
  }
  if (file.size() < sizeof(Elf64_Ehdr)) return {};
  const bool isWide = memory.wordBytes() == 8;
  setField(file, isWide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff),
           memory.wordBytes(), 0);
  setField(file, isWide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum), 4, 0);
  return file;
}

}  // namespace

struct Unwinder::State {
  const Target& target;
  const Memory& memory;
  std::vector<Module> modules;
  std::list<std::vector<std::byte>> rebuiltFiles;
  const Thread* thread = nullptr;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl{nullptr, dwfl_end};

  const Module* moduleAt(Address address) const {
    const auto found = std::find_if(modules.begin(), modules.end(), [&](const Module& module) {
      return module.range().contains(address);
    });
    return found == modules.end() ? nullptr : &*found;
  }

  static int findElf(Dwfl_Module* /*handle*/, void** owner, const char* /*name*/, Dwarf_Addr base,
                     char** /*path*/, Elf** elf) {
    State& state = *static_cast<State*>(*owner);
    const Module& module = *state.moduleAt({base});
    std::array<std::byte, kPageBytes> header{};
    const bool hasHeader = state.memory.read({base}, header);
    const File file =
        state.target.openFile ? state.target.openFile(*module.regions.front()) : File();
    const bool isLive = state.target.source == Target::Source::Process;
    if (file && (hasHeader ? isSameBuild(header, file) : isLive))
      return fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
    std::vector<std::byte>& bytes =
        state.rebuiltFiles.emplace_back(rebuildFile(module, state.memory));
    *elf = elf_memory(reinterpret_cast<char*>(bytes.data()), bytes.size());
    return -1;
  }

  static bool readWord(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    const Memory& memory = static_cast<State*>(self)->memory;
    const std::optional<uint64_t> value = memory.integer({address}, memory.wordBytes());
    *word = value.value_or(0);
    return value.has_value();
  }

  static bool setRegisters(Dwfl_Thread* handle, void* self) {
    const Thread& thread = *static_cast<State*>(self)->thread;
    std::vector<Dwarf_Word> values;
    for (const unsigned position : thread.arch().registers.byDwarfNumber)
      values.push_back(thread.generalRegister(position));
    dwfl_thread_state_register_pc(handle, thread.programCounter().value);
    return dwfl_thread_state_registers(handle, 0, static_cast<unsigned>(values.size()),
                                       values.data());
  }
};

Unwinder::Unwinder(const Target& target, const Memory& memory)
    : state_(new State{target, memory, findModules(target, memory)}) {
  if (std::optional<Module> vdso = findVdso(target, memory))
    state_->modules.push_back(std::move(*vdso));
  // Debug files are sought by build ID alone, and never at a path that the target names.
  static constexpr Dwfl_Callbacks kFiles = {.find_elf = State::findElf,
                                            .find_debuginfo = dwfl_build_id_find_debuginfo};
  static constexpr Dwfl_Thread_Callbacks kThreads = {
      .next_thread = [](Dwfl* /*dwfl*/, void* /*self*/, void** /*thread*/) { return 0; },
      .get_thread = [](Dwfl* /*dwfl*/, pid_t /*id*/, void* self,
                       void** thread) { return (*thread = self) != nullptr; },
      .memory_read = State::readWord,
      .set_initial_registers = State::setRegisters};

  state_->dwfl.reset(dwfl_begin(&kFiles));
  Dwfl* const dwfl = state_->dwfl.get();
  if (dwfl == nullptr) throw std::bad_alloc();
  for (const Module& module : state_->modules) {
    Dwfl_Module* const handle =
        dwfl_report_module(dwfl, std::string(module.name()).c_str(), module.range().start.value,
                           module.range().end.value);
    void** owner = nullptr;
    if (dwfl_module_info(handle, &owner, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) !=
        nullptr)
      *owner = state_.get();
  }
  dwfl_report_end(dwfl, nullptr, nullptr);
  dwfl_attach_state(dwfl, nullptr, target.pid, &kThreads, state_.get());
}

Unwinder::~Unwinder() = default;

std::vector<Address> Unwinder::unwind(const Thread& thread, const JitCode& code) {
  // glibc's clone has no frame information from its system call on.
  Thread start = thread;
  if (thread.syscall()) {
    start.setGeneralRegister(
        thread.arch().registers.programCounter,
        thread.programCounter().value - thread.arch().injection.callInstruction.size() - 1);
  }
  state_->thread = &start;
  Walk walk{state_->target, state_->memory, code};
  for (;;) {
    dwfl_getthread_frames(state_->dwfl.get(), thread.id(), Walk::visit, &walk);
    const std::optional<CallerFrame> caller = std::exchange(walk.resumeAt, std::nullopt);
    if (!caller) break;
    start.setGeneralRegister(thread.arch().registers.programCounter,
                             caller->returnAddress.value - 1);
    start.setGeneralRegister(thread.arch().registers.stackPointer, caller->stackPointer.value);
    // The method may have used it for anything, and libdw would follow it.
    start.setGeneralRegister(thread.arch().registers.byDwarfNumber[kDwarfRbp], 0);
  }
  if (walk.addresses.empty()) walk.addresses.push_back(thread.programCounter());
  return walk.addresses;
}

std::vector<FrameState> Unwinder::frames(const Thread& thread,
                                         const std::function<bool(const FrameState&)>& goesOn) {
  state_->thread = &thread;
  RegisterWalk walk{thread.arch(), goesOn};
  dwfl_getthread_frames(state_->dwfl.get(), thread.id(), RegisterWalk::visit, &walk);
  return walk.frames;
}

std::vector<Range> Unwinder::localArrays(const FrameState& frame, Address callersStackPointer) {
  Dwfl_Module* const handle = dwfl_addrmodule(state_->dwfl.get(), frame.code.value);
  Dwarf_Addr bias = 0;
  Dwarf* const dwarf = hasOwnDwarf(handle) ? safeDwarfOf(handle, bias) : nullptr;
  if (dwarf == nullptr) return {};
  return findLocalArrays(dwarf, frame.code.value - bias,
                         {callersStackPointer, frame.stackPointer, frame.framePointer},
                         state_->memory.wordBytes());
}

std::vector<Variable> Unwinder::variablesOf(const Module& module) {
  std::vector<Variable> variables;
  Dwfl_Module* const handle = dwfl_addrmodule(state_->dwfl.get(), module.range().start.value);
  for (int i = 1, count = handle == nullptr ? 0 : dwfl_module_getsymtab(handle); i < count; ++i) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* const name =
        dwfl_module_getsym_info(handle, i, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size != 0)
      variables.push_back({Range::sized({address}, symbol.st_size), name});
  }
  sortByAddress(variables);
  Address end;
  std::erase_if(variables, [&](const Variable& variable) {
    if (variable.range.start < end) return true;
    end = variable.range.end;
    return false;
  });
  return variables;
}

Frame Unwinder::describe(Address address) {
  Frame frame{.address = address};
  const Module* module = state_->moduleAt(address);
  Dwfl_Module* const handle = dwfl_addrmodule(state_->dwfl.get(), address.value);
  if (module == nullptr || handle == nullptr) return frame;
  frame.module = module->name();
  frame.modulePath = module->path();
  frame.offset = address.value - module->bias;
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* const name =
      dwfl_module_addrinfo(handle, address.value, &offset, &symbol, nullptr, nullptr, nullptr);
  // The nearest symbol of a stripped file is seldom the right one.
  if (name != nullptr && offset < symbol.st_size) {
    frame.function = demangled(name);
    const std::string_view versioned = name;
    frame.symbol = versioned.substr(0, versioned.find('@'));
  }
  // libc's lines help nobody, and take a tenth of a second to unpack.
  Dwarf_Addr bias = 0;
  if (module->regions.front()->isOfLibc() || safeDwarfOf(handle, bias) == nullptr) return frame;
  int line = 0;
  if (const char* file = dwfl_lineinfo(dwfl_module_getsrc(handle, address.value), nullptr, &line,
                                       nullptr, nullptr, nullptr)) {
    frame.file = file;
    frame.line = line;
  }
  return frame;
}

}  // namespace memwalk
