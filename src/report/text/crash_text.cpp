#include "report/text/crash_text.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/stack_text.hpp"
#include "report/text/thread_text.hpp"

namespace memwalk::text {
namespace {

using CrashPassages = std::vector<CrashPassage>;

CrashPassage detailPassage(std::string text, std::span<const Frame> stack = {}) {
  return {std::move(text), Tone::Plain, true, stack};
}

const char* meaningOf(AbortReason reason) {
  switch (reason) {
    case AbortReason::DoubleFree: return "glibc was asked to free a block that was free already.";
    case AbortReason::DoubleFreeOrHeader:
      return "glibc was asked to free something that its headers do not show as a block in use.";
    case AbortReason::InvalidPointer:
      return "glibc found no sound header before the pointer that it was given.";
    case AbortReason::BrokenHeader:
      return "glibc found that a block's header had been overwritten.";
    case AbortReason::BrokenTop:
      return "glibc found that the header after the heap's last block had been overwritten.";
    case AbortReason::BrokenList:
      return "glibc found that a list of free blocks had been overwritten.";
    case AbortReason::StackSmashed:
      return "a function wrote past the end of an array on its stack, and was about to return.";
    case AbortReason::BufferOverflow:
      return "a function of libc's was about to write past the end of the buffer that it was "
             "given.";
    case AbortReason::Assertion: return "a check in the code failed.";
  }
  return "";
}

// "the block at 0x55d0 (24 B, struct user)"
std::string nameOfSuspect(const SuspectReport& block) {
  std::vector<std::string> facts;
  if (block.bytes) facts.push_back(formatBytes(*block.bytes));
  if (block.type) facts.push_back(labelled(*block.type, block.guessed));
  return fmt::format("the block at {}{}", hex(block.address),
                     facts.empty() ? "" : fmt::format(" ({})", fmt::join(facts, ", ")));
}

std::string describeInBlock(const AddressReport& place, const SuspectReport& block) {
  const Address address = place.address.value_or(block.address);
  const std::string name = nameOfSuspect(block);
  if (place.inferred) {
    return fmt::format(
        "not mapped. Inferred from a pointer to it: it was in {}, which free has unmapped", name);
  }
  if (place.kind == AddressKind::PastBlock) {
    const uint64_t past = address - block.address - block.bytes.value_or(0);
    return fmt::format("{} past the end of {}", past == 0 ? "just" : counted(past, "byte"), name);
  }
  if (address < block.address) return "the header of " + name;
  const char* const state = block.isFreed ? "a freed block" : "a block in use";
  if (address == block.address) return state;
  return fmt::format("{} into {}{}", counted(address - block.address, "byte"), name,
                     block.isFreed ? ", after it was freed" : "");
}

// It follows "which is".
std::string describeAddress(const AddressReport& place) {
  if (place.block) return describeInBlock(place, *place.block);
  const std::string in = place.name ? ", in " + *place.name : "";
  switch (place.kind) {
    case AddressKind::NearNull:
      return place.address == Address() ? "null" : "near null, as a member of a null pointer is";
    case AddressKind::DamagedHeap: return "in the damaged part of the heap";
    case AddressKind::BetweenBlocks: return "in the heap, but in no block";
    case AddressKind::Stack: return "on a thread's stack, and did not come from malloc";
    case AddressKind::StackGuard: return "just below its stack: the stack overflowed";
    case AddressKind::Global:
      return fmt::format("static memory{}, and did not come from malloc", in);
    case AddressKind::ReadOnly: return "read-only memory" + in;
    case AddressKind::NoAccess: return "mapped with no access" + in;
    case AddressKind::NotCode: return "not executable" + in;
    case AddressKind::GoneCode:
      return fmt::format("where the JIT code of {} was. That code has gone",
                         place.name.value_or("a method"));
    case AddressKind::PastFile:
      return fmt::format("in a mapping of {}, where the file is too short or cannot be read",
                         place.name.value_or("a file"));
    case AddressKind::Mapping: return "mapped memory outside the heap" + in;
    default:
      return place.isJump ? "not mapped. Code may have been there: a library that was unloaded, or "
                            "JIT code, which --jit-log could name"
                          : "not mapped";
  }
}

void addDetailsOfSuspect(const SuspectReport& block, CrashPassages& passages) {
  constexpr size_t kMostNamed = 4;
  const auto add = [&](std::string text, std::span<const Frame> stack = {}) {
    passages.push_back(detailPassage(std::move(text), stack));
  };
  if (block.holder) add(fmt::format("Its holder: {}", *block.holder));
  std::vector<std::string> names;
  for (const DanglingPointer& pointer : block.dangling) {
    const std::string holder = pointer.holder.value_or("");
    std::string name = pointer.name + (holder.empty() ? "" : " in " + holder);
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  if (!names.empty()) add("Still pointing at it: " + listed(names, kMostNamed));
  if (block.allocatedAt) {
    add(block.requested
            ? fmt::format("It was allocated, with {} asked for, at:", formatBytes(*block.requested))
            : "It was allocated at:",
        *block.allocatedAt);
  }
  if (block.freedAt) add("It was freed at:", *block.freedAt);
}

std::string describeRecursion(const RecursionReport& recursion) {
  constexpr size_t kMostNamed = 6;
  const std::string size = formatBytes(recursion.stackBytes);
  if (!recursion.frames) {
    return fmt::format(
        "The stack has {}, and no recursion shows on it. Look for a large local array, or raise "
        "the stack's size.",
        size);
  }
  return fmt::format(
      "A recursion through {} filled its {}, with about {}. Bound the recursion, or raise the "
      "stack's size.",
      listed(recursion.functions, kMostNamed), size, counted(*recursion.frames, "frame"));
}

void addDeath(const DeathReport& death, std::span<const DamageReport> damage,
              CrashPassages& passages) {
  if (death.sender) passages.push_back({fmt::format("Process {} sent the signal.", *death.sender)});
  if (death.message) passages.push_back({"Its last message: " + *death.message, Tone::Bad});
  if (death.reason)
    passages.push_back(detailPassage(fmt::format("That means: {}", meaningOf(*death.reason))));
  const auto addPlace = [&](const std::string& action, const AddressReport& place) {
    passages.push_back(
        {fmt::format("Thread {} {}, which is {}.", death.thread, action, describeAddress(place))});
    const bool isToldLater = std::ranges::any_of(damage, [&](const DamageReport& each) {
      return each.suspect && place.block && each.suspect->address == place.block->address;
    });
    if (place.block && !isToldLater && place.kind != AddressKind::Block)
      addDetailsOfSuspect(*place.block, passages);
  };
  if (death.fault && death.fault->address) {
    addPlace(fmt::format("{} {}", death.fault->isJump ? "jumped to" : "faulted at",
                         hex(*death.fault->address)),
             *death.fault);
  } else if (death.fault) {
    passages.push_back(
        {fmt::format("Thread {} faulted, and the kernel gives no address. That is usual for a "
                     "pointer that other data has overwritten, and for a failed check in musl.",
                     death.thread)});
  }
  if (death.readFrom) {
    const auto add = [&](std::string text) { passages.push_back(detailPassage(std::move(text))); };
    add(fmt::format("Seen: a register points at {}, which is free, and has that pointer in it.",
                    nameOfSuspect(*death.readFrom)));
    add("Inferred: the program used that block after freeing it.");
    addDetailsOfSuspect(*death.readFrom, passages);
  }
  if (death.recursion) passages.push_back(detailPassage(describeRecursion(*death.recursion)));
  if (death.call) {
    addPlace(fmt::format("called {} on {}", death.call->function,
                         hex(death.call->pointer.address.value_or(Address()))),
             death.call->pointer);
  }
}

const char* titleOf(DamageKind kind) {
  switch (kind) {
    case DamageKind::Overflow: return "an overflow";
    case DamageKind::DoubleFree: return "a double free";
    case DamageKind::InvalidFree: return "a free of something that is not a block";
    case DamageKind::WriteAfterFree: return "a write after free";
    case DamageKind::BrokenHeader: return "an overwritten header";
    case DamageKind::BrokenList: return "a broken free list";
  }
  return "";
}

std::string describeEvidence(const DamageReport& damage) {
  const std::string address = hex(damage.address);
  switch (damage.evidence) {
    case DamageEvidence::Header:
      return fmt::format("{}'s header at {} is overwritten.", damage.allocator, address);
    case DamageEvidence::Link:
      return damage.address
                 ? fmt::format("a free list of {}'s is broken at the link in {}.", damage.allocator,
                               address)
                 : fmt::format("a free list of {}'s is broken at its head.", damage.allocator);
    case DamageEvidence::FreeBlock:
      return fmt::format("what {} keeps in a free block, at {}, is overwritten.", damage.allocator,
                         address);
    case DamageEvidence::ListedTwice:
      return fmt::format("{} has the block at {} as free twice.", damage.allocator, address);
    case DamageEvidence::ListedInside:
      return fmt::format("{} has {} as a free block, but it is inside one in use.",
                         damage.allocator, address);
    case DamageEvidence::ListLength:
      return fmt::format("a free list of {}'s, at {}, is not as long as its count says.",
                         damage.allocator, address);
    case DamageEvidence::FailedCall:
      return fmt::format("{} was not a block in use when the call failed.", address);
  }
  return "";
}

std::string describeOverrun(const std::optional<OverrunReport>& overrun) {
  if (!overrun) return "";
  const std::string least = counted(overrun->least, "byte");
  if (overrun->most == overrun->least) return ", by " + least;
  return fmt::format(", by at least {}{}", least,
                     overrun->most ? " and at most " + formatCount(*overrun->most) : "");
}

std::string describeInference(const DamageReport& damage) {
  const std::string block = damage.suspect ? nameOfSuspect(*damage.suspect) : "";
  switch (damage.kind) {
    case DamageKind::Overflow:
      return fmt::format("the program wrote past the end of {}{}.", block,
                         describeOverrun(damage.overrun));
    case DamageKind::DoubleFree: return fmt::format("the program freed {} twice.", block);
    case DamageKind::InvalidFree:
      return damage.suspect ? fmt::format(
                                  "the program freed a pointer into {}, and not its start. Or it "
                                  "freed an earlier block there twice.",
                                  block)
                            : "the program freed a pointer that malloc had not given it.";
    case DamageKind::WriteAfterFree:
      return damage.suspect && !damage.suspect->isFreed
                 ? fmt::format(
                       "the program wrote to {} while it was free. malloc has since handed it out "
                       "again.",
                       block)
                 : fmt::format("the program wrote to {} after freeing it.", block);
    case DamageKind::BrokenHeader:
      return "the program wrote past the end of a block, or before the start of one. The heap does "
             "not show which.";
    case DamageKind::BrokenList:
      return "the program wrote to a freed block, or past the end of the block before one. The "
             "heap does not show which.";
  }
  return "";
}

void addDamage(const DamageReport& damage, CrashPassages& passages) {
  const auto add = [&](std::string text) { passages.push_back(detailPassage(std::move(text))); };
  const bool isInferred = damage.kind < DamageKind::BrokenHeader;
  passages.push_back(
      {fmt::format("Heap damage: {}{}.", isInferred ? "most likely " : "", titleOf(damage.kind)),
       Tone::Bad});
  add("Seen: " + describeEvidence(damage));
  if (damage.text) add(fmt::format("Written there: \"{}\"", *damage.text));
  if (damage.hexadecimal) add("Written there, in hexadecimal: " + *damage.hexadecimal);
  add("Inferred: " + describeInference(damage));
  if (damage.suspect) addDetailsOfSuspect(*damage.suspect, passages);
}

}  // namespace

std::vector<CrashPassage> describeCrash(const std::optional<DeathReport>& death,
                                        std::span<const DamageReport> damage) {
  CrashPassages passages;
  if (death) addDeath(*death, damage, passages);
  for (const DamageReport& each : damage) addDamage(each, passages);
  return passages;
}

std::string adviseOnCrash(const std::optional<DeathReport>& death,
                          std::span<const DamageReport> damage) {
  const bool isOfHeap =
      death && ((death->reason && death->reason <= AbortReason::BrokenList) ||
                (death->fault && death->fault->block) || death->readFrom || death->call);
  if (damage.empty() && !isOfHeap) {
    const bool isOfStack = death && death->reason == AbortReason::StackSmashed;
    return isOfStack ? "To catch the write in the act, build with -fsanitize=address." : "";
  }
  const bool isOld = death && std::ranges::any_of(damage, [](const DamageReport& each) {
                       return each.evidence != DamageEvidence::FailedCall;
                     });
  const bool lacksStacks = std::ranges::any_of(
      damage, [](const DamageReport& each) { return each.suspect && !each.suspect->allocatedAt; });
  return fmt::format(
      "{}To catch the bug in the act, build with -fsanitize=address, or run the program under "
      "valgrind.{}",
      isOld ? "The stack shows where the damage was noticed, which may be long after it was done. "
      : damage.empty() && !death->fault ? "The heap does not show which block is to blame. "
                                        : "",
      lacksStacks ? " Under memwalk run, this report says where the block was allocated and freed."
                  : "");
}

void writeCrash(const std::optional<DeathReport>& death, std::span<const DamageReport> damage,
                Page& page) {
  constexpr size_t kUsualDamage = 3;
  constexpr size_t kUsualFrames = 4;
  const size_t shown = page.shown(damage.size(), kUsualDamage);
  for (const CrashPassage& passage : describeCrash(death, damage.first(shown))) {
    passage.isDetail ? page.detail(passage.text) : page.paragraph(passage.text, passage.tone);
    page.lines(describeStack(passage.stack, kUsualFrames, page, "    "));
  }
  if (shown < damage.size())
    page.paragraph(
        fmt::format("There is damage in {}.", counted(damage.size() - shown, "more place")));
  if (death) writeStack(death->thread, death->stack, page);
  if (const std::string advice = adviseOnCrash(death, damage); !advice.empty())
    page.paragraph(advice);
}

}  // namespace memwalk::text
