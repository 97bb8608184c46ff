#include "languages/dwarf/remedies.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace memwalk::dwarf {

std::vector<std::string> remediesForDeclared(const LargeHolder& holder) {
  const Step& root = holder.path.steps.front();
  if (root.kind == Step::Kind::Tasks && holder.path.steps.size() == 1 && holder.hasMany) {
    return {
        "Those tasks have not ended. Find what they wait for, and give that a timeout, abort "
        "them, or limit how many there can be."};
  }
  if (!holder.type.isDeclared) return {};
  const std::string path = holder.path.steps.size() == 1 ? root.name : holder.path.text();
  const std::string element = holder.elementType.objectName();
  const std::string_view container =
      std::string_view(holder.type.name).substr(0, holder.type.name.find('<'));
  if (container.ends_with("map") || container.ends_with("set") || container.ends_with("Map") ||
      container.ends_with("Set")) {
    return {
        fmt::format("Find where {} is inserted into, and remove each entry when it is no longer "
                    "needed. If it is a cache, give it a limit or an expiry.",
                    path)};
  }
  if (container.starts_with("std::") || container.starts_with("Vec")) {
    return {
        fmt::format("Find where {} is appended to, and remove what has been dealt with. If it "
                    "is a queue, limit its length, so that a slow consumer holds back its "
                    "producers.",
                    path)};
  }
  if (holder.hasMany) {
    return {fmt::format(
        "Find where each {} is added to {}, and remove and free it when it is no longer needed.",
        holder.elementType.isDeclared ? element : "entry", path)};
  }
  return {fmt::format(
      "Find where {} is {}, and free it, or make it smaller, when it is no longer needed.", path,
      root.kind == Step::Kind::Local ? "allocated" : "set")};
}

ModelFinding findingOf(const UnusedCapacity& capacity, SourceLanguage language) {
  const bool isTable = capacity.noun == "hash table";
  const char* const call =
      isTable && language == SourceLanguage::Cxx ? "rehash(0)" : "shrink_to_fit()";
  const std::string what =
      capacity.emptyContainers == capacity.containers
          ? fmt::format("capacity of {} in {}",
                        counted(capacity.containers, "empty " + capacity.noun), capacity.place)
          : fmt::format("unused capacity of {} in {}, beside {} in use",
                        counted(capacity.containers, capacity.noun), capacity.place,
                        formatBytes(capacity.usedBytes));
  return {.finding = "capacity",
          .bytes = capacity.bytes,
          .describe =
              [what](uint64_t bytes) { return fmt::format("{} is {}.", formatBytes(bytes), what); },
          .remedies = {capacity.bytes > capacity.usedBytes
                           ? fmt::format("clear() and the like keep the memory. Call {} on {} "
                                         "after that, or assign it a new, empty {}.",
                                         call, capacity.place, capacity.noun)
                           : fmt::format("A {} doubles as it grows. Reserve the final size of {} "
                                         "first, or call {} once it is complete.",
                                         capacity.noun, capacity.place, call)}};
}

std::vector<std::string> remediesForOwnerCycles(const OwnerCycles& cycles) {
  const bool isRust = cycles.type.starts_with("Arc<") || cycles.type.starts_with("Rc<");
  return {
      fmt::format("Make one pointer of the cycle a {}, such as {}, or clear it before the last "
                  "owner lets go.",
                  isRust ? "Weak" : "std::weak_ptr", cycles.field)};
}

std::string adviceOnMissingDebugInfo(std::string_view module) {
  return fmt::format(
      "{} has no debug information. With it, memwalk names the fields and types on "
      "this path. Install its debug package, set DEBUGINFOD_URLS, or build it with "
      "-g.",
      module);
}

std::optional<std::string> adviceOnHint(const LargeHolder& holder, DebugProgram& program) {
  const std::string_view type =
      std::string_view(holder.lastType)
          .substr(holder.lastType.starts_with("struct ") || holder.lastType.starts_with("union ")
                      ? holder.lastType.find(' ') + 1
                      : 0);
  const std::vector<const DataType*> types = program.findTypes(type);
  const auto member = types.empty() ? std::nullopt : types.front()->find(holder.lastMember);
  if (!member) return std::nullopt;
  const DataType& declared = *member->type;
  const bool isVoidPointer = declared.kind == DataType::Kind::Pointer &&
                             declared.target->kind == DataType::Kind::Unknown &&
                             declared.target->name.empty();
  if (!isVoidPointer && (declared.kind != DataType::Kind::Union ||
                         declared.bytes != program.program().memory.wordBytes()))
    return std::nullopt;
  return fmt::format(
      "Its declaration does not say what {0}.{1} points to. To name that, put a line "
      "such as \"{0}.{1} = TYPE\" in a file, and give that to --type-hints.",
      type, holder.lastMember);
}

}  // namespace memwalk::dwarf
