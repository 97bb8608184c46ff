#include "target/core/core_notes.hpp"

#include <elf.h>

#include <algorithm>
#include <functional>

#include "base/range_set.hpp"
#include "target/core/core_limits.hpp"

namespace memwalk {
namespace {

constexpr size_t kProgramNameBytes = 16;
constexpr size_t kCurrentSignalOffset = 12;  // in NT_PRSTATUS
constexpr size_t kSignalCodeOffset = 8;      // in NT_SIGINFO

MappedFiles readMappedFiles(Bytes note, unsigned word) {
  const auto wordAt = [&](uint64_t position) { return field(note, position * word, word); };
  const uint64_t count = wordAt(0);
  const uint64_t offsetUnit = wordAt(1);
  if (count > note.size() / word / 3) return {};
  requireWithinLimit(count, kMostMappings, "mapped files");

  std::vector<Region> files;
  Bytes names = slice(note, (2 + 3 * count) * word);
  for (uint64_t entry = 2; entry < 2 + 3 * count; entry += 3) {
    const std::string_view name = cString(names);
    names = slice(names, name.size() + 1);
    const Range range{{wordAt(entry)}, {wordAt(entry + 1)}};
    if (range.empty()) continue;
    files.push_back({.range = range,
                     .name = std::string(name.substr(0, kLongestPath)),
                     .fileOffset = wordAt(entry + 2) * offsetUnit});
  }
  // With kernel.core_sort_vma they are in order of size.
  sortByAddress(files);
  std::vector<Region> disjoint;
  for (Region& file : files) {
    if (disjoint.empty() || disjoint.back().range.end <= file.range.start)
      disjoint.push_back(std::move(file));
  }
  return {std::move(disjoint), offsetUnit};
}

std::string writeMappedFiles(const Target& target) {
  std::vector<uint64_t> words = {0, target.pageBytes};
  std::string names;
  for (const Region& region : target.regions) {
    if (!region.isFileBacked()) continue;
    ++words.front();
    words.insert(words.end(), {region.range.start.value, region.range.end.value,
                               region.fileOffset / target.pageBytes});
    names += region.name + '\0';
  }
  const unsigned word = target.arch->wordBytes;
  std::vector<std::byte> table(words.size() * word);
  for (size_t i = 0; i < words.size(); ++i) setField(table, i * word, word, words[i]);
  return elfNote("CORE", NT_FILE, asBytes(std::string(asText(table)) + names));
}

std::string writeThread(const Thread& thread, int signal) {
  const Arch& arch = thread.arch();
  const auto& [general, vector, tls] = thread.registers();
  std::vector<std::byte> status(arch.coreNotes.registers + general.size() + arch.wordBytes);
  setField(status, arch.coreNotes.threadId, 4, thread.id());
  setField(status, kCurrentSignalOffset, 2, signal);
  std::copy(general.begin(), general.end(), &status[arch.coreNotes.registers]);
  std::string notes = elfNote("CORE", NT_PRSTATUS, status);
  const Bytes floats = slice(vector, 0, arch.coreNotes.floatBytes);
  if (!floats.empty()) {
    const uint32_t type = arch.coreNotes.floatType;
    notes += elfNote(type == NT_FPREGSET ? "CORE" : "LINUX", type, floats);
  }
  if (vector.size() > arch.coreNotes.floatBytes) notes += elfNote("LINUX", NT_X86_XSTATE, vector);
  if (!tls.empty()) notes += elfNote("LINUX", arch.coreNotes.tlsType, tls);
  return notes;
}

// The union in a siginfo follows three ints, and begins with the address or with the sender.
size_t signalUnionOffset(const Arch& arch) { return roundUp(12, arch.wordBytes); }

SignalOrigin readSignalOrigin(Bytes note, const Arch& arch) {
  SignalOrigin origin{static_cast<int32_t>(field(note, kSignalCodeOffset, 4))};
  if (origin.isFromKernel()) {
    origin.address = {field(note, signalUnionOffset(arch), arch.wordBytes)};
  } else {
    origin.sender = static_cast<pid_t>(field(note, signalUnionOffset(arch), 4));
  }
  return origin;
}

std::string writeSignalOrigin(const Target& target) {
  if (!target.signalOrigin) return "";
  const SignalOrigin& origin = *target.signalOrigin;
  std::array<std::byte, 128> info{};
  setField(info, 0, 4, target.fatalSignal);
  setField(info, kSignalCodeOffset, 4, origin.code);
  setField(info, signalUnionOffset(*target.arch), target.arch->wordBytes,
           origin.isFromKernel() ? origin.address.value : origin.sender);
  return elfNote("CORE", NT_SIGINFO, info);
}

void keepLarger(std::vector<std::byte>& kept, Bytes offered) {
  if (offered.size() > kept.size()) kept.assign(offered.begin(), offered.end());
}

}  // namespace

std::string elfNote(std::string_view owner, uint32_t type, Bytes data) {
  const Elf32_Nhdr header{static_cast<uint32_t>(owner.size() + 1),
                          static_cast<uint32_t>(data.size()), type};
  std::string note(asText(std::as_bytes(std::span(&header, 1))));
  note.append(owner).resize(roundUp(sizeof header + header.n_namesz, 4));
  note.append(asText(data));
  note.resize(roundUp(note.size(), 4));
  return note;
}

std::string writeCoreNotes(const Target& target) {
  constexpr size_t kArgumentsBytes = 80;
  const Arch::CoreNotes& layout = target.arch->coreNotes;
  std::vector<std::byte> process(layout.programName + kProgramNameBytes + kArgumentsBytes);
  setField(process, layout.processId, 4, target.pid);
  const Bytes name = slice(asBytes(target.program), 0, kProgramNameBytes - 1);
  for (const size_t offset : {size_t{0}, kProgramNameBytes})
    std::copy(name.begin(), name.end(), &process[layout.programName + offset]);
  std::string notes = elfNote("CORE", NT_PRPSINFO, process);
  for (const Thread& thread : target.threads) {
    notes += writeThread(thread, target.fatalSignal);
    if (&thread == &target.threads.front()) notes += writeSignalOrigin(target);
  }
  return notes + elfNote("CORE", NT_AUXV, target.auxiliaryVector) + writeMappedFiles(target);
}

MappedFiles readCoreNotes(const std::vector<ElfView::Note>& notes, Target& target) {
  const Arch& arch = *target.arch;
  const Arch::CoreNotes& layout = arch.coreNotes;
  const uint64_t generalBytes = uint64_t{arch.registers.count} * arch.wordBytes;
  MappedFiles files;
  // A thread's NT_PRSTATUS comes first, then its other register sets.
  std::vector<std::pair<pid_t, RegisterSets>> threads;

  for (const auto& [owner, type, data] : notes) {
    if (owner != "CORE" && owner != "LINUX") continue;
    if (type == NT_PRPSINFO) {
      target.pid = static_cast<pid_t>(field(data, layout.processId, 4));
      target.program = cString(slice(data, layout.programName, kProgramNameBytes));
    } else if (type == NT_AUXV) {
      target.readAuxiliaryVector(data);
    } else if (type == NT_FILE) {
      files = readMappedFiles(data, arch.wordBytes);
    } else if (type == NT_PRSTATUS) {
      if (threads.empty())
        target.fatalSignal = static_cast<int>(field(data, kCurrentSignalOffset, 2));
      requireWithinLimit(threads.size() + 1, kMostThreads, "threads");
      threads.emplace_back(field(data, layout.threadId, 4), RegisterSets());
      std::vector<std::byte>& general = threads.back().second.general;
      keepLarger(general, slice(data, layout.registers, generalBytes));
      general.resize(generalBytes);  // a damaged note may be short, and the unwinder writes to them
    } else if (threads.empty()) {
      continue;
    } else if (type == NT_SIGINFO) {
      if (threads.size() == 1) target.signalOrigin = readSignalOrigin(data, arch);
    } else if (type == NT_FPREGSET || type == NT_PRXFPREG || type == NT_X86_XSTATE) {
      keepLarger(threads.back().second.vector, data);
    } else if (type == layout.tlsType) {
      keepLarger(threads.back().second.tls, data);
    }
  }
  for (auto& [id, registers] : threads) target.threads.emplace_back(id, arch, std::move(registers));
  dropKernelWorkers(target.threads);
  return files;
}

}  // namespace memwalk
