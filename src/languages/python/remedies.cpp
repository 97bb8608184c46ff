#include "languages/python/remedies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "languages/python/variables.hpp"

namespace memwalk::python {
namespace {

// The last name that the program's author chose.
std::string lastNameIn(const Path& path) {
  const auto named = std::find_if(path.steps.rbegin(), path.steps.rend(),
                                  [](const Step& step) { return !step.name.empty(); });
  return named == path.steps.rend()
             ? path.text()
             : named->name.substr(named->name.rfind('.', named->name.find(".get()") - 1) + 1);
}

bool passesThrough(const Path& path, std::string_view prefix) {
  return std::ranges::any_of(path.steps,
                             [&](const Step& step) { return step.name.starts_with(prefix); });
}

// Containers that belong to a library, so that the program's author cannot change them.
struct KnownContainer {
  std::string_view owner;  // how a step above it begins; empty for any
  std::string_view name;
  std::string_view remedy;
};

constexpr std::string_view kQueueRemedy =
    "Items are put on this queue faster than they are taken. Give it a maxsize, so that producers "
    "wait, and check that its consumers still run.";

constexpr std::array kKnownContainers = {
    KnownContainer{"", "_queue", kQueueRemedy},
    KnownContainer{"", "_work_queue",
                   "Work is submitted faster than the executor finishes it. Limit how many futures "
                   "are outstanding, with a semaphore for example."},
    KnownContainer{
        "", "loggerDict",
        "logging.getLogger keeps a logger for every name, for ever. Use fixed names, and "
        "put what varies in the message."},
    KnownContainer{"finalize", "_registry",
                   "weakref.finalize keeps its callback and arguments until the object dies. If "
                   "they refer to the object, as a bound method does, it never will."},
    KnownContainer{"", "queries_log",
                   "Django keeps its latest queries while DEBUG is on. Turn that off, or call "
                   "django.db.reset_queries()."},
};

std::optional<std::string> remedyForPlace(const LargeHolder& holder) {
  const Path& path = holder.path;
  for (const auto& [owner, name, remedy] : kKnownContainers) {
    if (path.steps.back().kind == Step::Kind::Field && path.steps.back().name == name &&
        passesThrough(path, owner))
      return std::string(remedy);
  }
  if (passesThrough(holder.largestPart, "tb_frame"))
    return "An exception keeps its traceback, and that keeps every local variable of its frames. "
           "Store the message instead, or call traceback.clear_frames.";
  if (passesThrough(path, "__defaults__") || passesThrough(path, "__kwdefaults__"))
    return fmt::format(
        "A default argument is made once, and every call shares it. Default {} to None, and make "
        "the value inside the function.",
        lastNameIn(path));
  if (passesThrough(holder.largestPart, "_coro") && !passesThrough(path, "_coro"))
    return "A task keeps its coroutine's variables until it finishes. Cancel those that wait for "
           "ever, or give them a timeout.";
  const Step& last = path.steps.back();
  if (last.kind == Step::Kind::Local && last.name.empty())
    return "That line is still building it. Use a generator, or work on a part at a time.";
  if (last.kind == Step::Kind::Local)
    return fmt::format(
        "{} lives until {} returns. Clear it or del it sooner, or work on a part at a time.",
        last.name, last.scope);
  return std::nullopt;
}

std::string remedyForContainer(const LargeHolder& holder) {
  const std::string& type = holder.type.name;
  const std::string name = lastNameIn(holder.path);
  if (type == "functools._lru_cache_wrapper")
    return fmt::format(
        "Give the cache of {0} a smaller maxsize, or call {0}.cache_clear(). On a method it also "
        "keeps every self.",
        name);
  const std::string container =
      holder.path.steps.back().name.empty() ? fmt::format("each {} in {}", type, name) : name;
  // Most built-in objects cannot be referred to weakly.
  const bool mayBeWeak = holder.elementType.kind == Type::Kind::Class;
  if (type == "collections.deque")
    return fmt::format("Remove what is done with from {}, or give it a smaller maxlen.", container);
  if (type == "list")
    return fmt::format(
        "Remove what is done with from {}, or bound it with collections.deque(maxlen=N).",
        container);
  if (type == "set")
    return fmt::format("Discard what is done with from {}{}.", container,
                       mayBeWeak ? ", or make it a weakref.WeakSet" : "");
  if (type.ends_with("dict") || type.ends_with("Dict"))
    return fmt::format("Delete the entries of {} that are done with, {}.", container,
                       mayBeWeak
                           ? "limit how many it keeps, or make it a weakref.WeakValueDictionary"
                           : "or limit how many it keeps");
  return fmt::format("Look at what stores into {}, and drop it once it is done with.", name);
}

}  // namespace

std::vector<std::string> remediesForHolder(const LargeHolder& holder) {
  const Path& path = holder.path;
  const Step& root = path.steps.front();
  if (root.kind == Step::Kind::Symbol && root.name == "_PyRuntime")
    return {
        "That is the interpreter's own state. It keeps what is given to atexit.register, with the "
        "self of each bound method, and also codecs and interned strings."};
  if (root.kind != Step::Kind::Global && root.kind != Step::Kind::Local) return {};
  if (root.text() == kModulesFamily)
    return {
        "That is the code of its modules, and globals that are each too small for a row. memwalk "
        "heap --by retainer lists them, and python -X importtime shows what is imported."};
  return {remedyForPlace(holder).value_or(remedyForContainer(holder))};
}

std::vector<std::string> remediesForCycles(const Type& type) {
  return {fmt::format("Break the cycle through {}: a bound method or a parent that it stores is "
                      "the usual link. Use weakref there, or clear it in close().",
                      type.name),
          "gc.collect() frees them. The collector runs by the number of objects, not their size, "
          "and not at all after gc.disable()."};
}

std::vector<std::string> remediesForLeakedReferences(const Type& type) {
  return {
      fmt::format("An extension is missing a Py_DECREF, where it makes or receives a {}. "
                  "PYTHONMALLOC=malloc memwalk leaks -- COMMAND shows where they were allocated.",
                  type.name)};
}

}  // namespace memwalk::python
