#include "languages/python/variables.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "languages/python/contexts.hpp"
#include "languages/python/frames.hpp"

namespace memwalk::python {
namespace {

// The members of the runtime and of an interpreter that lead to the threads.
struct ListOffsets {
  uint64_t firstInterpreter, nextInterpreter, firstThread;
};

// From 3.13 the runtime begins with a table of offsets for debuggers.
ListOffsets findListOffsets(const Runtime& runtime, const Image& image) {
  const unsigned minor = runtime.layout->minor;
  if (minor <= 10) return {32, 0, 8};
  if (minor <= 12) return {40, 0, minor == 11 ? 16U : 72U};
  return {image.word(runtime.state + 40), image.word(runtime.state + 64),
          image.word(runtime.state + 72)};
}

// The members of a linked list, up to where it ends or goes round.
std::vector<Address> followList(Address first, uint64_t next, const Image& image) {
  constexpr size_t kMostMembers = 100'000;
  std::vector<Address> members;
  std::set<Address> seen;
  for (Address at = first; at && members.size() < kMostMembers && seen.insert(at).second;
       at = image.pointer(at + next))
    members.push_back(at);
  return members;
}

bool isModuleName(std::string_view name) {
  do {
    if (!isIdentifier(takeUntil(name, '.'))) return false;
  } while (!name.empty());
  return true;
}

class VariableFinder {
 public:
  VariableFinder(const Runtime& runtime, const Image& image, const BlockIndex& index)
      : image_(image),
        builtins_(image, index, runtime.layout),
        layout_(builtins_.layout()),
        frames_(builtins_) {}

  void addInterpreter(Address interpreter, uint64_t firstThread) {
    addModules(findModuleTable(interpreter));
    for (const Address thread :
         followList(image_.pointer(interpreter + firstThread), Layout::Thread::kNext, image_)) {
      addContext(image_.pointer(thread + layout_.thread.context));
      addFrames(thread);
    }
  }

  std::vector<NamedVariable> take() && { return std::move(found_); }

 private:
  // sys.modules is the first dict in the interpreter that has the module "sys". Where it is differs
  // among patch releases.
  Address findModuleTable(Address interpreter) {
    constexpr uint64_t kSearchedBytes = 16 * kKiB;
    for (uint64_t offset = 0; offset < kSearchedBytes; offset += kWord) {
      const Address dict = image_.pointer(interpreter + offset);
      bool hasSys = false;
      builtins_.forEachEntry(builtins_.tableOf(dict), [&](Address key, Address value) {
        hasSys = hasSys ||
                 (builtins_.classes().is(value, Base::Module) && builtins_.textOf(key) == "sys");
      });
      if (hasSys) return dict;
    }
    return {};
  }

  // A module goes to the end of sys.modules when it has been imported, so one that defines a global
  // comes before those that import it from there. __main__ is there from the start.
  void addModules(Address table) {
    std::vector<std::pair<std::string, Address>> modules;
    builtins_.forEachEntry(builtins_.tableOf(table), [&](Address key, Address module) {
      if (builtins_.classes().is(module, Base::Module))
        modules.emplace_back(builtins_.textOf(key), module);
    });
    std::stable_partition(modules.begin(), modules.end(),
                          [](const auto& each) { return each.first != "__main__"; });
    for (const auto& [name, module] : modules) {
      if (isModuleName(name))
        addGlobals(name, builtins_.member(module, offset::kModuleDict), table);
    }

    const auto addToTable = [&](Address value, Label label) {
      found_.push_back({.name = {Step::Kind::Global, "modules", "sys"},
                        .value = value,
                        .label = label,
                        .family = kModulesFamily,
                        .isAlwaysSummed = true});
    };
    addToTable(table, Label::value());
    for (const auto& each : modules) {
      addToTable(each.second, Label::element());
      addToTable(builtins_.member(each.second, offset::kModuleDict), Label::part());
    }
  }

  void addGlobals(const std::string& module, Address dict, Address moduleTable) {
    builtins_.forEachEntry(builtins_.tableOf(dict), [&](Address key, Address value) {
      const Class* ofValue = builtins_.classes().classOf(value);
      if (ofValue == nullptr || ofValue->base == Base::Module || value == moduleTable) return;
      Step name{Step::Kind::Global, builtins_.identifierOf(key), module};
      if (name.name == "__builtins__") return;
      if (name.name.empty()) {  // data has named it
        name.name = "__dict__";
        return found_.push_back({name, value, Label::element(), false, kModulesFamily});
      }
      if (ofValue->base == Base::ContextVariable) contextVariables_.try_emplace(value, name);
      found_.push_back({name, value, Label::value(), false, kModulesFamily});
      // A class that is written in C may be no block, and still has a dict.
      constexpr uint64_t kClassDict = 264;
      const Class* asClass =
          ofValue->base == Base::Type ? builtins_.classes().classAt(value) : nullptr;
      if (asClass != nullptr && (asClass->flags & Class::kHeapType) == 0)
        found_.push_back(
            {name, builtins_.member(value, kClassDict), Label::value(), false, kModulesFamily});
    });
  }

  // A value goes by the global that has its variable, as in app.current_user.get().
  void addContext(Address context) {
    forEachContextValue(context, builtins_, [&](Address variable, Address value) {
      const auto global = contextVariables_.find(variable);
      Step name =
          global != contextVariables_.end()
              ? global->second
              : Step{Step::Kind::Global, nameOfContextVariable(variable, builtins_), "contextvars"};
      if (name.name.empty()) return;
      name.name += ".get()";
      found_.push_back({std::move(name), value});
    });
  }

  // The outermost frame comes first, as it is the likeliest to own what it passes to the rest.
  void addFrames(Address thread) {
    Address innermost = image_.pointer(thread + layout_.thread.frame);
    if (layout_.thread.inCFrame) innermost = image_.pointer(innermost + *layout_.thread.inCFrame);
    std::vector<Address> frames = followList(innermost, layout_.frame.previous, image_);
    std::ranges::reverse(frames);
    for (const Address frame : frames) {
      for (const Slot& slot : frames_.slotsOf(frame, true)) {
        const bool isCell = builtins_.classes().is(slot.value, Base::Cell);
        addLocal(*slot.name,
                 isCell ? builtins_.member(slot.value, offset::kCellContents) : slot.value);
      }
    }
    // A comprehension's list has no name until it is finished. The frame that builds it is the
    // innermost to have it.
    std::ranges::reverse(frames);
    for (const Address frame : frames) {
      Step name;
      for (const Address value : frames_.stackOf(frame, name))
        found_.push_back({.name = name, .value = value, .isOfThread = true, .mayBeStale = true});
    }
  }

  void addLocal(Step name, Address value) {
    found_.push_back({std::move(name), value, Label::value(), true});
  }

  const Image& image_;
  Builtins builtins_;
  const Layout& layout_;
  FrameReader frames_;
  std::map<Address, Step> contextVariables_;
  std::vector<NamedVariable> found_;
};

}  // namespace

std::vector<NamedVariable> findVariables(const Runtime& runtime, const Image& image,
                                         const BlockIndex& index) {
  const ListOffsets offsets = findListOffsets(runtime, image);
  VariableFinder finder(runtime, image, index);
  // The list has the newest first, and the main interpreter last.
  std::vector<Address> interpreters = followList(
      image.pointer(runtime.state + offsets.firstInterpreter), offsets.nextInterpreter, image);
  std::ranges::reverse(interpreters);
  for (const Address interpreter : interpreters)
    finder.addInterpreter(interpreter, offsets.firstThread);
  return std::move(finder).take();
}

}  // namespace memwalk::python
