#include "debuginfo/unwinder.hpp"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "debuginfo/debug_files.hpp"
#include "debuginfo/jit_frame.hpp"
#include "debuginfo/local_arrays.hpp"
#include "debuginfo/module_file.hpp"

namespace memwalk {
namespace {

constexpr size_t kMostFrames = 64;
constexpr size_t kMostFramesRead = 512;  // for their variables, of which the outermost matter most

// Collects the frames that libdw finds, and stops it at a JIT method whose caller we can find from
// its prologue.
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
    const Arch::Registers& layout = walk.target.arch->registers;
    if (Dwarf_Word stack = 0;
        method && dwfl_frame_reg(frame, layout.dwarfNumberOf(layout.stackPointer), &stack) == 0)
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
    FrameState state{{isInterrupted ? address : address - 1}};
    state.registers.resize(layout.byDwarfNumber.size());
    for (unsigned number = 0; number < layout.byDwarfNumber.size(); ++number) {
      const unsigned position = layout.byDwarfNumber[number];
      Dwarf_Word value = 0;
      if (dwfl_frame_reg(frame, number, &value) != 0) continue;
      if (position == layout.stackPointer) state.stackPointer = {value};
      const bool isPreserved = std::ranges::count(layout.calleeSaved, position) != 0;
      if (isPreserved) state.preserved.push_back(value);
      if (isPreserved || isInterrupted || position == layout.stackPointer ||
          position == layout.framePointer)
        state.registers[number] = value;
    }
    if (!walk.frames.empty()) walk.frames.back().callersStackPointer = state.stackPointer;
    walk.frames.push_back(state);
    return walk.frames.size() < kMostFramesRead && walk.goesOn(state) ? DWARF_CB_OK
                                                                      : DWARF_CB_ABORT;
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

}  // namespace

struct Unwinder::State {
  const Program& program;
  const Thread* thread = nullptr;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl{nullptr, dwfl_end};

  static int findElf(Dwfl_Module* /*handle*/, void** owner, const char* /*name*/, Dwarf_Addr base,
                     char** /*path*/, Elf** /*elf*/) {
    const Program& program = static_cast<State*>(*owner)->program;
    return fcntl(openModuleFile(program, *program.codeModuleAt({base})).descriptor(),
                 F_DUPFD_CLOEXEC, 0);
  }

  static bool readWord(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    const Memory& memory = static_cast<State*>(self)->program.memory;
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

Unwinder::Unwinder(const Program& program) : state_(new State{program}) {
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
  const auto report = [&](const Module& module) {
    Dwfl_Module* const handle =
        dwfl_report_module(dwfl, std::string(module.name()).c_str(), module.range().start.value,
                           module.range().end.value);
    void** owner = nullptr;
    if (dwfl_module_info(handle, &owner, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) !=
        nullptr)
      *owner = state_.get();
  };
  std::ranges::for_each(program.modules, report);
  if (program.vdso) report(*program.vdso);
  dwfl_report_end(dwfl, nullptr, nullptr);
  dwfl_attach_state(dwfl, nullptr, program.target.pid, &kThreads, state_.get());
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
  Walk walk{state_->program.target, state_->program.memory, code};
  for (;;) {
    dwfl_getthread_frames(state_->dwfl.get(), thread.id(), Walk::visit, &walk);
    const std::optional<CallerFrame> caller = std::exchange(walk.resumeAt, std::nullopt);
    if (!caller) break;
    start.setGeneralRegister(thread.arch().registers.programCounter,
                             caller->returnAddress.value - 1);
    start.setGeneralRegister(thread.arch().registers.stackPointer, caller->stackPointer.value);
    // The method may have used it for anything, and libdw would follow it.
    start.setGeneralRegister(thread.arch().registers.framePointer, 0);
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

std::vector<Range> Unwinder::localArrays(const FrameState& frame) {
  Dwfl_Module* const handle = dwfl_addrmodule(state_->dwfl.get(), frame.code.value);
  Dwarf_Addr bias = 0;
  Dwarf* const dwarf = hasOwnDwarf(handle) ? safeDwarfOf(handle, bias) : nullptr;
  if (dwarf == nullptr) return {};
  return findLocalArrays(dwarf, frame, bias, *state_->program.target.arch, state_->program.memory);
}

}  // namespace memwalk
